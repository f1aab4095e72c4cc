#include "parse/worker/partition_history.h"

namespace fleetprof {

absl::Status PartitionHistory::Load() {
  FP_ASSIGN_OR_RETURN(const pb::PartitionNotes notes, store_.catalog().Notes(partition_));
  cursor_ = notes.cursor();
  entries_end_ = notes.entries_end();
  NoteMark(notes.mark());
  for (const pb::LostRange& lost : notes.losses()) NoteLoss(lost);
  is_loaded_ = true;
  return absl::OkStatus();
}

// Spares a restart reading all entries again; and keeps the mark if the entries' topic is deleted too.
absl::Status PartitionHistory::Save() {
  pb::PartitionNotes notes;
  notes.set_cursor(cursor_);
  notes.set_entries_end(entries_end_);
  const std::lock_guard lock(mutex_);
  if (mark_) *notes.mutable_mark() = *mark_;
  for (const auto& [name, lost] : losses_) *notes.add_losses() = lost;
  return store_.KeepNotes(partition_, notes);
}

absl::Status PartitionHistory::Refresh() {
  if (!is_loaded_) FP_RETURN_IF_ERROR(Load());
  const auto note = [&](const pb::EndedEntry& entry) {
    if (entry.has_mark()) NoteMark(entry.mark());
    if (entry.has_lost()) NoteLoss(entry.lost());
    entries_end_ = std::max(entries_end_, entry.has_part() ? entry.part().last_offset() + 1 : entry.lost().end());
    if (entry.has_deletion()) return store_.ApplyDeletion(entry.deletion());
    return entry.has_part() ? store_.NoteEnded(entry.part()) : absl::OkStatus();
  };
  FP_ASSIGN_OR_RETURN(cursor_, log_.ReadEnded(partition_, cursor_, note));
  return Save();
}

absl::StatusOr<bool> PartitionHistory::DetectRemadeTopic(const Assignment& assignment) {
  bool is_remade = assignment.committed > assignment.end;
  if (mark_ && mark_->offset() < assignment.oldest) NoteMark({});
  if (mark_ && !is_remade) {
    FP_ASSIGN_OR_RETURN(is_remade, IsReplaced(*mark_));
  }
  if (!is_remade) return false;
  LogWarning(fmt::format("partition {}: the topic was deleted and made again; reading it from its start", partition_));
  pb::LostRange lost;
  lost.set_remade_after_ns(mark_ ? mark_->receipt_ns() : UnixNow());
  FP_RETURN_IF_ERROR(WriteLoss(lost));
  FP_RETURN_IF_ERROR(WriteMark({}));
  // The entries' topic may be new too.
  cursor_ = 0;
  FP_RETURN_IF_ERROR(Refresh());
  entries_end_ = 0;
  FP_RETURN_IF_ERROR(Save());
  return true;
}

absl::Status PartitionHistory::Mark(Offset offset, Nanos receipt_ns) {
  if (mark_) return absl::OkStatus();
  pb::Mark mark;
  mark.set_offset(offset);
  mark.set_receipt_ns(receipt_ns);
  return WriteMark(mark);
}

absl::Status PartitionHistory::WriteMark(const pb::Mark& mark) {
  pb::EndedEntry entry;
  *entry.mutable_mark() = mark;
  FP_RETURN_IF_ERROR(log_.AppendEnded(partition_, kMarkName, entry));
  NoteMark(mark);
  return Save();
}

void PartitionHistory::NoteMark(const pb::Mark& mark) {
  const std::lock_guard lock(mutex_);
  mark_ = mark.receipt_ns() == 0 ? std::nullopt : std::optional(mark);
}

std::optional<pb::Mark> PartitionHistory::mark() const {
  const std::lock_guard lock(mutex_);
  return mark_;
}

absl::StatusOr<bool> PartitionHistory::IsReplaced(const pb::Mark& mark) const {
  pb::LogRange range;
  range.set_partition(partition_);
  range.set_begin(mark.offset());
  range.set_end(mark.offset() + 1);
  FP_ASSIGN_OR_RETURN(const pb::LogPage page, log_.ReadPage(range));
  return page.end() <= mark.offset() ||
         (!page.messages().empty() && page.messages(0).receipt_ns() != mark.receipt_ns());
}

absl::Status PartitionHistory::RecordLoss(Offset begin, Offset end) {
  pb::LostRange lost;
  lost.set_begin(begin);
  lost.set_end(end);
  {
    // An earlier owner may have got this far without committing.
    const std::lock_guard lock(mutex_);
    for (const auto& [name, earlier] : losses_) lost.set_topic_ns(std::max(lost.topic_ns(), earlier.remade_after_ns()));
    const auto known = losses_.find(NameOfLoss(lost));
    if (known != losses_.end() && known->second.end() >= end) return absl::OkStatus();
  }
  LogWarning(fmt::format("partition {}: the log dropped offsets {} to {} before they were stored", partition_, begin,
                         end - 1));
  return WriteLoss(lost);
}

absl::Status PartitionHistory::WriteLoss(const pb::LostRange& lost) {
  pb::EndedEntry entry;
  *entry.mutable_lost() = lost;
  FP_RETURN_IF_ERROR(log_.AppendEnded(partition_, NameOfLoss(lost), entry));
  NoteLoss(lost);
  return absl::OkStatus();
}

void PartitionHistory::NoteLoss(const pb::LostRange& lost) {
  const std::lock_guard lock(mutex_);
  pb::LostRange& known = losses_[NameOfLoss(lost)];
  if (std::pair(lost.end(), lost.acknowledged()) >= std::pair(known.end(), known.acknowledged())) known = lost;
}

std::vector<pb::LostRange> PartitionHistory::losses() const {
  const std::lock_guard lock(mutex_);
  std::vector<pb::LostRange> open;
  for (const auto& [name, lost] : losses_) {
    if (!lost.acknowledged()) open.push_back(lost);
  }
  return open;
}

bool PartitionHistory::has_acknowledged_losses() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(losses_, [](const auto& entry) { return entry.second.acknowledged(); });
}

absl::Status PartitionHistory::AcknowledgeLosses() {
  for (pb::LostRange& lost : losses()) {
    lost.set_acknowledged(true);
    FP_RETURN_IF_ERROR(WriteLoss(lost));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
