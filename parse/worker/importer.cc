#include "parse/worker/importer.h"

#include "parse/worker/open_part.h"
#include "parse/worker/record_job.h"

namespace fleetprof {

namespace {

absl::StatusOr<std::optional<pb::PartInfo>> FindWholeCopy(const Store& store, const pb::SessionHeader& session) {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::CatalogEntry> entries, store.catalog().PartsOf(SessionKey(session)));
  for (const pb::CatalogEntry& entry : entries) {
    const pb::PartInfo& part = entry.part();
    if (entry.generation() != 0 && part.state() == pb::PartInfo::CLOSED && SequenceSet(part.sequences()).Gaps().empty())
      return part;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::optional<pb::PartInfo>> ClaimWholeCopy(Store& store, const pb::SessionHeader& session) {
  FP_ASSIGN_OR_RETURN(std::optional<pb::PartInfo> copy, FindWholeCopy(store, session));
  if (!copy && session.is_named_after_file()) {
    pb::Selector same;
    same.set_instance(session.instance());
    FP_ASSIGN_OR_RETURN(const pb::PartList others, store.ListParts(same));
    for (auto other = others.entries().begin(); !copy && other != others.entries().end(); ++other) {
      FP_ASSIGN_OR_RETURN(copy, FindWholeCopy(store, other->part().session()));
    }
  }
  if (std::optional<pb::SessionHeader> header = copy ? Relabelled(copy->session(), session) : std::nullopt) {
    *copy->mutable_session() = *std::move(header);
    copy->set_relabelled_ns(std::max(UnixNow(), copy->relabelled_ns() + 1));
    FP_RETURN_IF_ERROR(store.Relabel(*copy));
    FP_RETURN_IF_ERROR(store.Sync());
  }
  return copy;
}

absl::StatusOr<pb::PartInfo> ImportSession(const RecordSource& source, Store& store, Pipeline& pipeline) {
  std::unique_ptr<OpenPart> part;
  pb::WorkerCounters counters;
  RecordPlace place{.receipt_ns = UnixNow()};
  FirstFailure failure;
  const auto apply = [&](absl::StatusOr<DecodedRecord>& record, const SharedBytes& /*bytes*/) -> absl::Status {
    FP_RETURN_IF_ERROR(record.status());
    if (!part) {
      FP_ASSIGN_OR_RETURN(part, OpenPart::Begin(store, NamePart(record->view.session, place)));
    }
    FP_RETURN_IF_ERROR(part->Accept(*record, place, counters));
    ++place.offset;
    return absl::OkStatus();
  };
  const absl::Status read = source([&](std::string bytes) {
    pipeline.Submit(kNoPartition, MakeRecordJob({}, std::move(bytes), failure, apply));
    return failure.status();
  });
  pipeline.Drain();
  FP_RETURN_IF_ERROR(read);
  FP_RETURN_IF_ERROR(failure.status());
  if (!part) return absl::InvalidArgumentError("the session has no record");
  FP_ASSIGN_OR_RETURN(pb::PartInfo ended, part->End(pb::PartInfo::CLOSED, counters));
  FP_RETURN_IF_ERROR(store.Sync());
  return ended;
}

}  // namespace fleetprof
