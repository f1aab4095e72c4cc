#include "parse/worker/open_part.h"

#include "parse/worker/fatal_records.h"
#include "store/catalog/devices.h"

namespace fleetprof {

pb::PartInfo NamePart(const pb::SessionHeader& session, const RecordPlace& first) {
  pb::PartInfo info;
  *info.mutable_session() = session;
  info.set_partition(first.partition);
  info.set_first_offset(first.offset);
  info.set_last_offset(first.offset - 1);
  info.set_first_receipt_ns(first.receipt_ns);
  return info;
}

absl::StatusOr<std::unique_ptr<OpenPart>> OpenPart::Begin(Store& store, const pb::PartInfo& named, bool is_listed) {
  FP_ASSIGN_OR_RETURN(
      const std::shared_ptr<PartWriter> writer,
      store.BeginPart(NamePart(named.session(), {named.partition(), named.first_offset(), named.first_receipt_ns()}),
                      is_listed));
  const auto lock = writer->Lock();
  return std::unique_ptr<OpenPart>(new OpenPart(store, writer));
}

absl::Status OpenPart::Accept(DecodedRecord& record, const RecordPlace& place, pb::WorkerCounters& counters) {
  sequences_.Add(record.view.sequence, record.view.sequence);
  {
    const auto lock = writer_->Lock();
    pb::PartInfo& info = writer_->info();
    info.set_last_offset(place.offset);
    info.set_last_receipt_ns(std::max(info.last_receipt_ns(), place.receipt_ns));
    *info.mutable_sequences() = sequences_.Ranges();
    const FatalRecords::Decoding decoding(last_place_ = place);
    decoder_.Apply(record, counters);
    NotePace(info);
  }
  return store_.Account(*writer_);
}

absl::StatusOr<pb::PartInfo> OpenPart::End(pb::PartInfo::State state, pb::WorkerCounters& counters) {
  {
    const auto lock = writer_->Lock();
    const FatalRecords::Decoding decoding(last_place_);
    decoder_.Finish(counters);
  }
  return store_.FinishPart(*writer_, state);
}

}  // namespace fleetprof
