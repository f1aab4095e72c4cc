#include "ingest/replay/log_index.h"

#include "proto/envelope.h"
#include "proto/record_view.h"

namespace fleetprof {
namespace {

struct IndexedPart {
  pb::PartInfo info;
  SequenceSet sequences;
  // And not sent again since.
  bool is_deleted = false;
};

void WidenSpan(pb::PartInfo& part, Nanos time) {
  part.set_start_ns(part.has_start_ns() ? std::min(part.start_ns(), time) : time);
  part.set_end_ns(part.has_end_ns() ? std::max(part.end_ns(), time) : time);
}

void AddToIndex(const pb::LogMessage& message, const RecordView& record, IndexedPart& part) {
  pb::PartInfo& info = part.info;
  if (record.deletion && !record.deletion->is_expiry()) part = {.is_deleted = true};
  if (record.is_control() || part.sequences.Holds(record.sequence) || (part.is_deleted && record.sequence != 0)) return;
  part.is_deleted = false;
  if (!info.has_session()) {
    *info.mutable_session() = record.session;
    info.set_first_offset(message.offset());
    info.set_first_receipt_ns(message.receipt_ns());
  }
  part.sequences.Add(record.sequence, record.sequence);
  info.set_last_offset(message.offset());
  if (record.close) info.set_state(pb::PartInfo::CLOSED);
  for (const SegmentView& segment : record.segments) {
    info.set_segment_bytes(info.segment_bytes() + segment.data.size());
    const Envelope envelope = ParseEnvelope(segment.data).value_or(Envelope());
    if (envelope.posix_clock == 0 && envelope.time != 0) WidenSpan(info, envelope.time);
  }
}

}  // namespace

absl::StatusOr<std::vector<SessionParts>> IndexLog(LogReader& log, uint32_t partitions, const pb::Selector& selector,
                                                   const std::function<void(uint64_t bytes)>& on_progress) {
  std::map<std::string, SessionParts> sessions;
  for (Partition partition = 0; partition < static_cast<Partition>(partitions); ++partition) {
    pb::LogRange range;
    range.set_partition(partition);
    range.set_session_id(selector.session_id());
    FP_ASSIGN_OR_RETURN(const pb::LogPage bounds, log.ReadPage(range));
    range.set_begin(bounds.oldest());
    range.set_end(bounds.end());
    std::map<std::string, IndexedPart> parts;
    for (Offset before = -1; range.begin() < range.end() && range.begin() != before;) {
      FP_ASSIGN_OR_RETURN(const pb::LogPage page, log.ReadPage(range));
      for (const pb::LogMessage& message : page.messages()) {
        const absl::StatusOr<RecordView> record = ParseRecord(message.data());
        if (record.ok()) AddToIndex(message, *record, parts[SessionKey(record->session)]);
        on_progress(message.data().size());
      }
      before = range.begin();
      range.set_begin(page.next());
    }
    for (auto& [key, part] : parts) {
      if (!part.info.has_session()) continue;
      part.info.set_partition(partition);
      *part.info.mutable_sequences() = part.sequences.Ranges();
      if (!part.info.has_start_ns()) WidenSpan(part.info, part.info.first_receipt_ns());
      if (!part.sequences.Holds(0) && bounds.oldest() > 0) part.info.set_first_offset(bounds.oldest() - 1);
      if (Selects(selector, part.info)) sessions[key].push_back(std::move(part.info));
    }
  }
  std::vector<SessionParts> found;
  found.reserve(sessions.size());
  for (auto& [key, session] : sessions) found.push_back(std::move(session));
  return found;
}

}  // namespace fleetprof
