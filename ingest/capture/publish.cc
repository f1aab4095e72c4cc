#include "ingest/capture/publish.h"

namespace fleetprof {

absl::StatusOr<CaptureReport> SendCapture(const Capture& capture, const pb::SessionHeader& header, LogWriter& log,
                                          const std::function<void(uint64_t)>& progress) {
  // Few enough round trips to fill a link, and well below the server's limit on a body.
  constexpr size_t kBatchBytes = size_t{4} << 20;
  std::vector<OutgoingRecord> batch;
  size_t bytes = 0;
  const auto emit = [&](std::string record) {
    bytes += record.size();
    batch.push_back({header.id(), std::move(record)});
    if (bytes < kBatchBytes) return absl::OkStatus();
    bytes = 0;
    return log.Append(std::exchange(batch, {}));
  };
  FP_ASSIGN_OR_RETURN(CaptureReport report, capture.Pack(header, emit, progress));
  if (!batch.empty()) FP_RETURN_IF_ERROR(log.Append(batch));
  return report;
}

}  // namespace fleetprof
