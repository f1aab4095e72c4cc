#include "parse/worker/logged_part.h"

#include "ingest/log/part_scanner.h"
#include "parse/worker/record_job.h"

namespace fleetprof {
namespace {

absl::Status DecodeInto(OpenPart& part, const RecordPlace& place, std::string bytes, pb::WorkerCounters& counters) {
  FP_ASSIGN_OR_RETURN(DecodedRecord record,
                      DecodeRecordAt(place, std::make_shared<const std::string>(std::move(bytes))));
  return part.Accept(record, place, counters);
}

}  // namespace

absl::StatusOr<std::unique_ptr<LoggedPart>> LoggedPart::Begin(Store& store, LogReader& log,
                                                              const pb::SessionHeader& session,
                                                              const RecordPlace& first) {
  std::unique_ptr<LoggedPart> part(new LoggedPart(store, log, NamePart(session, first)));
  if (store.open_parts().HasRoomFor(0)) {
    FP_ASSIGN_OR_RETURN(part->decoding_, OpenPart::Begin(store, part->info_));
  } else {
    part->Defer();
  }
  return part;
}

LoggedPart::~LoggedPart() {
  if (deferred_) store_.EndDeferral(info_);
}

absl::Status LoggedPart::Accept(DecodedRecord& record, const RecordPlace& place, pb::WorkerCounters& counters) {
  sequences_.Add(record.view.sequence, record.view.sequence);
  info_.set_last_offset(place.offset);
  if (deferred_) return deferred_->Add(place.offset, place.receipt_ns, *record.bytes, sequences_.Ranges());
  FP_RETURN_IF_ERROR(decoding_->Accept(record, place, counters));
  given_up_bytes_ = record.view.close ? 0 : decoding_->BytesToGiveUp();
  if (given_up_bytes_ == 0) return absl::OkStatus();
  *info_.mutable_sequences() = sequences_.Ranges();
  given_up_ = std::make_unique<pb::PartInfo>(info_);
  Defer();
  return absl::OkStatus();
}

// Both ways, the new form is there before the old one goes, so that no listing misses the part.
void LoggedPart::Defer() {
  deferred_ = store_.DeferPart(info_);
  decoding_.reset();
}

absl::Status LoggedPart::Resume(pb::WorkerCounters& counters) {
  FP_ASSIGN_OR_RETURN(decoding_, OpenPart::Begin(store_, info_));
  if (given_up_) {
    PartScanner scanner(log_, {*given_up_});
    pb::WorkerCounters counted_before;
    while (true) {
      FP_ASSIGN_OR_RETURN(std::optional<PartScanner::Record> record, scanner.Next());
      if (!record) break;
      pb::LogMessage& message = record->message;
      FP_RETURN_IF_ERROR(DecodeInto(*decoding_, {info_.partition(), message.offset(), message.receipt_ns()},
                                    std::move(*message.mutable_data()), counted_before));
    }
    FP_RETURN_IF_ERROR(Within("session " + SessionName(info_.session()), scanner.Outcome(0)));
  }
  FP_RETURN_IF_ERROR(deferred_->ForEach([&](Offset offset, Nanos receipt_ns, std::string bytes) {
    return DecodeInto(*decoding_, {info_.partition(), offset, receipt_ns}, std::move(bytes), counters);
  }));
  store_.EndDeferral(info_);
  deferred_.reset();
  given_up_.reset();
  return absl::OkStatus();
}

absl::Status LoggedPart::ResumeIfThereIsRoom(pb::WorkerCounters& counters) {
  // Twice what it took, so that one that has grown since is not given up again at once.
  return deferred_ && store_.open_parts().HasRoomFor(2 * given_up_bytes_) ? Resume(counters) : absl::OkStatus();
}

absl::StatusOr<pb::PartInfo> LoggedPart::End(pb::PartInfo::State state, pb::WorkerCounters& counters) {
  if (deferred_) FP_RETURN_IF_ERROR(Resume(counters));
  return decoding_->End(state, counters);
}

}  // namespace fleetprof
