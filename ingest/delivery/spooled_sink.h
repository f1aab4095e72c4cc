#pragma once

#include "ingest/delivery/sender.h"
#include "ingest/delivery/session_sink.h"

namespace fleetprof {

// The whole way to the log: sessions, then the spool, then the sender. It never waits for the log, except in Drain,
// and it reports what the spool has dropped.
class SpooledSink final : public SegmentSink {
 public:
  static absl::StatusOr<std::unique_ptr<SpooledSink>> Open(SessionOptions options, std::shared_ptr<Spool> spool,
                                                           std::shared_ptr<LogWriter> log);

  absl::Status Add(const LiveSegment& segment) override { return sessions_->Add(segment); }
  absl::Status Flush() override;
  void BeginStep() override { step_.emplace(); }
  absl::Status EndStep(const Checkpoints& checkpoints) override;
  // Also after an outage, so that new data need not queue up behind old.
  bool WantsRoll() override { return sender_.TakeFellBehind() || sessions_->WantsRoll(); }
  absl::Status Roll() override { return sessions_->Roll(); }
  absl::Status Close() override;
  // kDataLoss, once, if the spool has dropped records.
  absl::Status Drain(Nanos timeout, bool is_patient) override;

 private:
  SpooledSink(std::shared_ptr<Spool> spool, std::shared_ptr<LogWriter> log)
      : spool_(std::move(spool)), sender_(spool_, std::move(log)) {}
  absl::Status ReportGap();

  const std::shared_ptr<Spool> spool_;
  Sender sender_;
  std::atomic<uint64_t> known_drops_ = 0;
  std::optional<pb::SpoolStep> step_;
  std::unique_ptr<SessionSink> sessions_;
};

}  // namespace fleetprof
