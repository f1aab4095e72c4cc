#include "parse/worker/partition_reader.h"

#include <atomic>

#include "base/text.h"

namespace fleetprof {
namespace {

// Bounds what waits for Settle, and the size of its write.
constexpr size_t kMaxUnloggedParts = 1000;

SequenceSet LoggedSequences(const std::vector<pb::CatalogEntry>& entries) {
  SequenceSet sequences;
  for (const pb::CatalogEntry& entry : entries) {
    if (entry.logged()) sequences.Add(entry.part().sequences());
  }
  return sequences;
}

OutgoingRecord MakeSeal(const pb::PartInfo& part, bool whatever_follows) {
  pb::Record record;
  record.set_format_version(kRecordFormatVersion);
  *record.mutable_session() = part.session();
  record.mutable_seal()->set_first_offset(part.first_offset());
  if (!whatever_follows) record.mutable_seal()->set_last_offset(part.last_offset());
  return {part.session().id(), record.SerializeAsString(), part.partition()};
}

}  // namespace

absl::Status PartitionReader::Start(std::optional<Offset> committed, Offset oldest) {
  static std::atomic<uint64_t> assignments = 0;
  progress_.set_assignment(++assignments);
  if (const Offset unread = committed.value_or(history_.entries_end()); unread < oldest)
    FP_RETURN_IF_ERROR(history_.RecordLoss(unread, oldest));
  Advance(std::max(committed.value_or(oldest), oldest), 0);
  return absl::OkStatus();
}

absl::Status PartitionReader::Apply(const RecordPlace& place, absl::StatusOr<DecodedRecord>& record,
                                    const std::string& bytes, pb::WorkerCounters& counters) {
  // librdkafka before 2.4 can deliver a stretch twice.
  if (place.offset < next_) return absl::OkStatus();
  if (place.offset > next_) FP_RETURN_IF_ERROR(history_.RecordLoss(next_, place.offset));
  FP_RETURN_IF_ERROR(history_.Mark(place.offset, place.receipt_ns));
  counters.set_records(counters.records() + 1);
  counters.set_record_bytes(counters.record_bytes() + bytes.size());
  if (!record.ok()) {
    FP_RETURN_IF_ERROR(Reject(place, record.status(), bytes, counters));
  } else if (const std::optional<pb::Seal>& seal = record->view.seal) {
    FP_RETURN_IF_ERROR(ApplySeal(record->view.session, *seal, counters));
  } else if (const std::optional<pb::Deletion>& deletion = record->view.deletion) {
    FP_RETURN_IF_ERROR(ApplyDeletion(place, record->view.session, *deletion, counters));
  } else {
    FP_RETURN_IF_ERROR(Accept(place, *record, counters));
  }
  Advance(place.offset + 1, place.receipt_ns);
  return unlogged_.size() < kMaxUnloggedParts ? absl::OkStatus() : Settle();
}

absl::Status PartitionReader::Skip(const RecordPlace& place) {
  if (place.offset > next_) FP_RETURN_IF_ERROR(history_.RecordLoss(next_, place.offset));
  Advance(place.offset + 1, place.receipt_ns);
  return absl::OkStatus();
}

absl::Status PartitionReader::Lose(Offset offset) {
  FP_RETURN_IF_ERROR(history_.RecordLoss(next_, offset + 1));
  Advance(offset + 1, progress().receipt_ns());
  return absl::OkStatus();
}

absl::Status PartitionReader::Accept(const RecordPlace& place, DecodedRecord& record, pb::WorkerCounters& counters) {
  const std::string key = SessionKey(record.view.session);
  const uint64_t sequence = record.view.sequence;
  auto open = open_.find(key);
  if (open == open_.end()) {
    FP_ASSIGN_OR_RETURN(open, Begin(place, record.view, counters));
  } else if (open->second.earlier.Holds(sequence) || open->second.part->sequences().Holds(sequence)) {
    counters.set_duplicate_records(counters.duplicate_records() + 1);
    open = open_.end();
  }
  if (open != open_.end()) {
    open->second.last_record = SteadyNow();
    names_.NoteRecord(open->second.part->info().session(), place.receipt_ns);
    FP_RETURN_IF_ERROR(open->second.part->Accept(record, place, counters));
    if (record.view.close) FP_RETURN_IF_ERROR(End(open, pb::PartInfo::CLOSED, counters));
  }
  // An agent's device is ours to choose.
  const bool may_relabel = record.view.close && record.view.session.machine_id().empty();
  return may_relabel ? Relabel(place, record.view.session) : absl::OkStatus();
}

absl::StatusOr<PartitionReader::OpenMap::iterator> PartitionReader::Begin(const RecordPlace& place,
                                                                          const RecordView& record,
                                                                          pb::WorkerCounters& counters) {
  const std::string key = SessionKey(record.session);
  FP_ASSIGN_OR_RETURN(const std::vector<pb::CatalogEntry> entries, PartsOf(key));
  FP_ASSIGN_OR_RETURN(const bool is_deleted, IsDeleted(place, record, entries));
  if (is_deleted) {
    counters.set_deleted_records(counters.deleted_records() + 1);
    unerased_.push_back(place.offset);
    HoldCommit(place.offset);
    return open_.end();
  }
  SequenceSet earlier = LoggedSequences(entries);
  if (earlier.Holds(record.sequence)) {
    counters.set_duplicate_records(counters.duplicate_records() + 1);
    return open_.end();
  }
  pb::SessionHeader header = record.session;
  if (entries.empty()) {
    FP_ASSIGN_OR_RETURN(*header.mutable_device(), names_.Choose(record.session, place.receipt_ns));
  } else if (const pb::SessionHeader& stored = entries.back().part().session(); !header.machine_id().empty()) {
    header.set_device(stored.device());
  } else {
    header = Relabelled(stored, header).value_or(stored);
  }
  FP_ASSIGN_OR_RETURN(std::unique_ptr<LoggedPart> part, LoggedPart::Begin(store_, log_, header, place));
  open_starts_.insert(place.offset);
  return open_.emplace(key, Open{std::move(part), std::move(earlier)}).first;
}

absl::StatusOr<std::vector<pb::CatalogEntry>> PartitionReader::PartsOf(const std::string& session_key) const {
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> entries, store_.catalog().PartsOf(session_key));
  for (pb::CatalogEntry& entry : entries) {
    if (unlogged_parts_.contains(PartKey(entry.part()))) entry.set_logged(true);
  }
  return entries;
}

absl::Status PartitionReader::Relabel(const RecordPlace& place, const pb::SessionHeader& sent) {
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> entries, PartsOf(SessionKey(sent)));
  for (pb::CatalogEntry& entry : entries) {
    pb::PartInfo& part = *entry.mutable_part();
    // A record that is read again must not undo a later one, but its own entry may not have been written.
    const bool is_earlier = place.offset < part.last_offset() && place.receipt_ns <= part.last_receipt_ns();
    if (!entry.logged() || is_earlier || place.receipt_ns < part.relabelled_ns()) continue;
    if (place.receipt_ns > part.relabelled_ns()) {
      std::optional<pb::SessionHeader> header = Relabelled(part.session(), sent);
      if (!header) continue;
      *part.mutable_session() = *std::move(header);
      part.set_relabelled_ns(place.receipt_ns);
      FP_RETURN_IF_ERROR(store_.Relabel(part));
    }
    AwaitEntry(std::move(part));
    HoldCommit(place.offset);
  }
  return absl::OkStatus();
}

absl::Status PartitionReader::ApplySeal(const pb::SessionHeader& session, const pb::Seal& seal,
                                        pb::WorkerCounters& counters) {
  const auto open = open_.find(SessionKey(session));
  if (open == open_.end()) return absl::OkStatus();
  const pb::PartInfo& part = open->second.part->info();
  const bool matches = seal.first_offset() == part.first_offset() &&
                       (!seal.has_last_offset() || seal.last_offset() == part.last_offset());
  return matches ? End(open, pb::PartInfo::SEALED, counters) : absl::OkStatus();
}

absl::StatusOr<bool> PartitionReader::IsDeleted(const RecordPlace& place, const RecordView& record,
                                                const std::vector<pb::CatalogEntry>& entries) const {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::DeletionEntry> deletions,
                      store_.catalog().DeletionsOf(SessionKey(record.session)));
  // What a device still sends of a deleted session goes with it. Only a session that is sent from its start is new.
  const bool is_sent_anew = record.sequence == 0 || std::ranges::any_of(entries, [&](const pb::CatalogEntry& entry) {
                              return entry.logged() && entry.part().first_offset() < place.offset;
                            });
  return std::ranges::any_of(deletions, [&](const pb::DeletionEntry& deletion) {
    // The time too, since a log that was made anew or cut off uses its offsets again.
    const bool is_earlier = place.offset < deletion.offset() && place.receipt_ns <= deletion.receipt_ns();
    return deletion.receipt_ns() != 0 && deletion.partition() == partition_ &&
           (is_earlier || (!deletion.is_expiry() && !is_sent_anew));
  });
}

absl::Status PartitionReader::ApplyDeletion(const RecordPlace& place, const pb::SessionHeader& session,
                                            const pb::Deletion& request, pb::WorkerCounters& counters) {
  const std::string key = SessionKey(session);
  FP_RETURN_IF_ERROR(Settle());
  const auto open = open_.find(key);
  pb::EndedEntry entry;
  pb::DeletionEntry& deletion = *entry.mutable_deletion();
  *deletion.mutable_session() = session;
  deletion.set_partition(partition_);
  deletion.set_offset(place.offset);
  deletion.set_receipt_ns(place.receipt_ns);
  deletion.set_is_expiry(request.is_expiry());
  // Entries are written in log order. So unless this one's is known, the catalog has no part that began after it.
  FP_ASSIGN_OR_RETURN(const std::vector<pb::DeletionEntry> known, store_.catalog().DeletionsOf(key));
  const auto is_this_one = [&](const pb::DeletionEntry& other) {
    return !other.is_of_other_replica() && NameOfDeletion(other) == NameOfDeletion(deletion);
  };
  if (std::ranges::none_of(known, is_this_one)) {
    std::set<std::string> parts(request.parts().begin(), request.parts().end());
    const size_t named = parts.size();
    if (open != open_.end()) parts.insert(PartKey(open->second.part->info()));
    FP_ASSIGN_OR_RETURN(const std::vector<pb::CatalogEntry> ended, store_.catalog().PartsOf(key));
    for (const pb::CatalogEntry& each : ended) {
      if (each.part().partition() == partition_) parts.insert(PartKey(each.part()));
    }
    // The session has gone on since retention chose it.
    if (request.is_expiry() && (parts.size() != named || open != open_.end())) return absl::OkStatus();
    deletion.mutable_parts()->Add(parts.begin(), parts.end());
    FP_RETURN_IF_ERROR(log_.AppendEnded(partition_, NameOfDeletion(deletion), entry));
    FP_RETURN_IF_ERROR(store_.ApplyDeletion(deletion));
    // Several workers may ask for the same parts.
    const bool is_repeated = std::ranges::any_of(known, [&](const pb::DeletionEntry& other) {
      return other.receipt_ns() != 0 && !other.is_of_other_replica() && std::ranges::equal(other.parts(), parts);
    });
    if (!is_repeated && !request.is_expiry()) counters.set_deleted_sessions(counters.deleted_sessions() + 1);
    if (!is_repeated && request.is_expiry()) counters.set_expired_sessions(counters.expired_sessions() + 1);
  }
  if (open != open_.end()) Close(open);
  return absl::OkStatus();
}

absl::Status PartitionReader::Reject(const RecordPlace& place, const absl::Status& reason, const std::string& bytes,
                                     pb::WorkerCounters& counters) {
  pb::RejectedRecord rejected;
  rejected.set_partition(place.partition);
  rejected.set_offset(place.offset);
  rejected.set_receipt_ns(place.receipt_ns);
  rejected.set_reason(ValidUtf8(MessageOf(reason)));
  rejected.set_size(bytes.size());
  ++(*counters.mutable_errors_by_reason())[std::string(losses::kRejectedRecords.name)];
  LogWarning(fmt::format("partition {}, offset {} is set aside: {}", place.partition, place.offset, rejected.reason()));
  HoldCommit(place.offset);
  return store_.KeepRejected(rejected, bytes);
}

absl::Status PartitionReader::End(OpenMap::iterator open, pb::PartInfo::State state, pb::WorkerCounters& counters) {
  FP_ASSIGN_OR_RETURN(pb::PartInfo part, open->second.part->End(state, counters));
  HoldCommit(part.first_offset());
  AwaitEntry(std::move(part));
  Close(open);
  return absl::OkStatus();
}

void PartitionReader::AwaitEntry(pb::PartInfo part) {
  NamedEntry& named = unlogged_.emplace_back(NamedEntry{PartKey(part)});
  *named.entry.mutable_part() = std::move(part);
  unlogged_parts_.insert(named.name);
}

void PartitionReader::HoldCommit(Offset offset) {
  unsettled_from_ = std::min(unsettled_from_.value_or(offset), offset);
  is_settled_ = false;
}

// The order matters: a part that has an entry is skipped from then on, and one behind the committed offset is never
// read again.
absl::Status PartitionReader::Settle() {
  if (!unsettled_from_) return absl::OkStatus();
  FP_RETURN_IF_ERROR(store_.Sync());
  if (!unlogged_.empty()) FP_RETURN_IF_ERROR(log_.AppendEntries(partition_, unlogged_));
  for (const NamedEntry& named : unlogged_) FP_RETURN_IF_ERROR(store_.NoteEnded(named.entry.part()));
  FP_RETURN_IF_ERROR(log_.Erase(partition_, unerased_));
  unlogged_.clear();
  unlogged_parts_.clear();
  unerased_.clear();
  unsettled_from_.reset();
  is_settled_ = true;
  Advance(next_, progress().receipt_ns());
  return absl::OkStatus();
}

void PartitionReader::Close(OpenMap::iterator open) {
  open_starts_.erase(open->second.part->info().first_offset());
  open_.erase(open);
}

void PartitionReader::Advance(Offset next, Nanos receipt_ns) {
  next_ = next;
  const std::lock_guard lock(mutex_);
  progress_.set_partition(partition_);
  progress_.set_next_offset(next);
  progress_.set_receipt_ns(receipt_ns);
  committable_ = std::min(open_starts_.empty() ? next : *open_starts_.begin(), unsettled_from_.value_or(next));
}

absl::Status PartitionReader::SealStaleParts(const SealPolicy& policy) {
  const Nanos now = SteadyNow();
  std::vector<OutgoingRecord> seals;
  for (auto& [key, open] : open_) {
    const bool too_old = WrappingSub(UnixNow(), open.part->info().first_receipt_ns()) > policy.max_age;
    const bool seal_under_way = open.last_seal && now - *open.last_seal < policy.silence;
    if (seal_under_way || (!too_old && now - open.last_record < policy.silence)) continue;
    seals.push_back(MakeSeal(open.part->info(), too_old));
    open.last_seal = now;
  }
  return seals.empty() ? absl::OkStatus() : log_.Append(seals);
}

absl::StatusOr<bool> PartitionReader::SealPartsBefore(Offset offset) {
  std::vector<OutgoingRecord> seals;
  for (const auto& [key, open] : open_) {
    if (open.part->info().first_offset() < offset)
      seals.push_back(MakeSeal(open.part->info(), /*whatever_follows=*/true));
  }
  if (!seals.empty()) FP_RETURN_IF_ERROR(log_.Append(seals));
  return !seals.empty();
}

absl::Status PartitionReader::ResumeDeferredParts(pb::WorkerCounters& counters) {
  if (store_.open_parts().deferred_size() == 0) return absl::OkStatus();
  for (const auto& [key, open] : open_) FP_RETURN_IF_ERROR(open.part->ResumeIfThereIsRoom(counters));
  return absl::OkStatus();
}

pb::PartitionProgress PartitionReader::progress() const {
  std::unique_lock lock(mutex_);
  pb::PartitionProgress progress = progress_;
  lock.unlock();
  // After the offset, so that no loss before it is missed.
  for (const pb::LostRange& lost : history_.losses()) *progress.add_lost() = lost;
  progress.set_has_acknowledged_losses(history_.has_acknowledged_losses());
  return progress;
}

Offset PartitionReader::committable() const {
  const std::lock_guard lock(mutex_);
  return committable_;
}

}  // namespace fleetprof
