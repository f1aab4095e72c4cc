#include "ingest/replay/to_log.h"

#include <list>
#include <thread>

namespace fleetprof {
namespace {

constexpr size_t kReplayBatchBytes = size_t{4} << 20;
constexpr size_t kReplayBatchRecords = 16'384;

struct PartitionSource {
  const std::vector<pb::PartInfo>& parts;
  PartScanner scanner;
  std::optional<PartScanner::Record> head;

  absl::Status Advance(const ReplayObserver& observer) {
    FP_ASSIGN_OR_RETURN(head, scanner.Next());
    for (size_t i = 0; !head && i < parts.size(); ++i) observer.on_part(parts[i], scanner.Outcome(i));
    return absl::OkStatus();
  }
};

// The records of a session that was relabelled still have its first device and labels.
OutgoingRecord AsItIsNow(const pb::PartInfo& part, std::string bytes) {
  pb::Record record;
  if (!record.ParseFromString(bytes)) return {part.session().id(), std::move(bytes)};
  if (part.relabelled_ns() == 0) return {PartitionKey(record.session()), std::move(bytes)};
  *record.mutable_session() = part.session();
  return {PartitionKey(record.session()), record.SerializeAsString()};
}

}  // namespace
absl::Status ReplayToLog(LogReader& log, const std::vector<SessionParts>& sessions, LogWriter& target, double speed,
                         const ReplayObserver& observer) {
  const auto by_partition = PartsByPartition(sessions);
  std::list<PartitionSource> sources;
  for (const auto& [partition, parts] : by_partition)
    FP_RETURN_IF_ERROR(sources.emplace_back(PartitionSource{parts, PartScanner(log, parts)}).Advance(observer));

  std::vector<OutgoingRecord> batch;
  size_t bytes = 0;
  const auto send = [&] {
    observer.on_progress(std::exchange(bytes, 0));
    return batch.empty() ? absl::OkStatus() : target.Append(std::exchange(batch, {}));
  };
  const Nanos started = SteadyNow();
  std::optional<Nanos> first_receipt;
  while (true) {
    sources.remove_if([](const PartitionSource& source) { return !source.head; });
    if (sources.empty()) return send();
    PartitionSource& next =
        *std::ranges::min_element(sources, {}, [](const auto& each) { return each.head->message.receipt_ns(); });
    pb::LogMessage& message = next.head->message;
    first_receipt = first_receipt.value_or(message.receipt_ns());
    const double delay = speed == 0 ? 0 : static_cast<double>(message.receipt_ns() - *first_receipt) / speed;
    const Nanos due = started + static_cast<Nanos>(std::min(delay, 1e18));
    if (due > SteadyNow() || bytes >= kReplayBatchBytes || batch.size() == kReplayBatchRecords)
      FP_RETURN_IF_ERROR(send());
    std::this_thread::sleep_for(std::chrono::nanoseconds(due - SteadyNow()));
    bytes += message.data().size();
    batch.push_back(AsItIsNow(next.parts[next.head->part], std::move(*message.mutable_data())));
    FP_RETURN_IF_ERROR(next.Advance(observer));
  }
}

}  // namespace fleetprof
