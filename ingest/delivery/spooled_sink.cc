#include "ingest/delivery/spooled_sink.h"

#include "base/text.h"
#include "proto/agent_names.h"

namespace fleetprof {

absl::StatusOr<std::unique_ptr<SpooledSink>> SpooledSink::Open(SessionOptions options, std::shared_ptr<Spool> spool,
                                                               std::shared_ptr<LogWriter> log) {
  std::unique_ptr<SpooledSink> sink(new SpooledSink(std::move(spool), std::move(log)));
  const auto emit = [self = sink.get()](const OutgoingRecord& record) {
    if (self->step_) {
      pb::SpoolStep::Record& held = *self->step_->add_records();
      held.set_session_id(record.key);
      held.set_data(record.bytes);
      return absl::OkStatus();
    }
    self->spool_->Append(record);
    self->sender_.Wake();
    return absl::OkStatus();
  };
  FP_ASSIGN_OR_RETURN(sink->sessions_, SessionSink::Open(std::move(options), emit));
  return sink;
}

absl::Status SpooledSink::ReportGap() {
  pb::AgentStatus status;
  *status.mutable_spool_gap() = spool_->gap();
  // During an outage the report could be dropped in its turn.
  if (status.spool_gap().records() == 0 || !sender_.is_connected()) return absl::OkStatus();
  FP_RETURN_IF_ERROR(Add({std::string(kAgentStatusPlugin), status.SerializeAsString(), BootNow()}));
  FP_RETURN_IF_ERROR(sessions_->Flush());
  spool_->ClearGap(status.spool_gap());
  return absl::OkStatus();
}

absl::Status SpooledSink::Flush() {
  FP_RETURN_IF_ERROR(ReportGap());
  return sessions_->Flush();
}

absl::Status SpooledSink::EndStep(const Checkpoints& checkpoints) {
  pb::SpoolStep step = *std::exchange(step_, std::nullopt);
  step.mutable_checkpoints()->insert(checkpoints.begin(), checkpoints.end());
  absl::Status taken = spool_->TakeStep(step);
  sender_.Wake();
  return taken;
}

absl::Status SpooledSink::Drain(Nanos timeout, bool is_patient) {
  absl::Status drained = sender_.Drain(timeout, is_patient);
  const uint64_t drops = spool_->dropped_records();
  const uint64_t known = known_drops_.exchange(drops);
  if (drops <= known) return drained;
  return Error(Code::kDataLoss, "the spool was full, and dropped {}{}", Counted(drops - known, "record"),
               drained.ok() ? "" : "; " + MessageOf(drained));
}

absl::Status SpooledSink::Close() {
  FP_RETURN_IF_ERROR(ReportGap());
  return sessions_->Close();
}

}  // namespace fleetprof
