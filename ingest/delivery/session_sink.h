#pragma once

#include <functional>
#include <optional>

#include "ingest/delivery/segment_sink.h"
#include "ingest/log/log.h"
#include "ingest/log/record_packer.h"

namespace fleetprof {

struct SessionOptions {
  // Its device, labels and boot id. Its id is what the ids of the sessions start with.
  pb::SessionHeader header;
  Nanos max_length = 15 * kMinute;
  uint64_t max_bytes = 256'000'000;
  std::function<pb::ClockSnapshot()> read_clocks = ReadClocks;
};

// Packs segments into the records of one session after another. A session ends at its limits, and when the wall clock
// is stepped.
class SessionSink final : public SegmentSink {
 public:
  // Its failure is passed on, and leaves a gap in the session's records.
  using Emit = std::function<absl::Status(OutgoingRecord record)>;

  // Fails if the header is over the limits.
  static absl::StatusOr<std::unique_ptr<SessionSink>> Open(SessionOptions options, Emit emit);

  absl::Status Add(const LiveSegment& segment) override;
  absl::Status Flush() override { return packer_->Flush(); }
  bool WantsRoll() override;
  absl::Status Roll() override;
  absl::Status Close() override;

  const pb::SessionHeader& header() const { return header_; }

 private:
  SessionSink(SessionOptions options, Emit emit) : options_(std::move(options)), emit_(std::move(emit)) { Begin(); }
  void Begin();

  const SessionOptions options_;
  const Emit emit_;
  pb::SessionHeader header_;
  std::optional<RecordPacker> packer_;
  uint64_t bytes_ = 0;
};

}  // namespace fleetprof
