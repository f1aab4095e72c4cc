#include "parse/worker/membership.h"

namespace fleetprof {
namespace {

constexpr Nanos kPollTimeout = 50 * kMillisecond;
// Pausing throws away what was fetched ahead, so it is only for a real stall.
constexpr Nanos kStallTimeout = 500 * kMillisecond;
constexpr Nanos kUpkeepInterval = 500 * kMillisecond;
// The sessions that end within this time share a sync.
constexpr Nanos kSettleInterval = 50 * kMillisecond;
constexpr Nanos kRoomCheckInterval = 10 * kMillisecond;
// Commits are not awaited, so one may have been lost.
constexpr Nanos kFullCommitInterval = 5 * kSecond;

}  // namespace

Membership::~Membership() {
  setup_.pipeline.Drain();
  Drop([](Partition) { return true; });
}

absl::Status Membership::Consume(const std::stop_token& stop) {
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<LogConsumer> consumer, setup_.log.Join(*this));
  bool is_stalled = false;
  bool has_room = true;
  Nanos next_room_check = 0;
  Nanos next_settling = 0;
  for (Nanos next_upkeep = 0; !stop.stop_requested();) {
    // A member that does not poll is dropped from its group, so a busy one pauses its partitions and polls on.
    is_stalled = !setup_.pipeline.AwaitRoom(is_stalled ? kPollTimeout : kStallTimeout);
    if (SteadyNow() >= next_room_check) {
      has_room = setup_.check_room().ok();
      next_room_check = SteadyNow() + kRoomCheckInterval;
    }
    FP_RETURN_IF_ERROR(consumer->SetPaused(is_stalled || !has_room));
    FP_RETURN_IF_ERROR(consumer->Poll(is_stalled ? 0 : kPollTimeout));
    FP_RETURN_IF_ERROR(failure_.status());
    if (!is_stalled && SteadyNow() >= next_settling) {
      next_settling = SteadyNow() + kSettleInterval;
      Settle();
    }
    if (is_stalled || SteadyNow() < next_upkeep) continue;
    next_upkeep = SteadyNow() + kUpkeepInterval;
    if (is_assigned_) FP_RETURN_IF_ERROR(Upkeep(*consumer));
    if (!setup_.leaving) continue;
    FP_ASSIGN_OR_RETURN(const bool may_leave, PrepareToLeave());
    if (may_leave) break;
  }
  FP_RETURN_IF_ERROR(Finish());
  return is_assigned_ ? Commit(*consumer, /*even_if_unchanged=*/true) : absl::OkStatus();
}

void Membership::Settle() {
  for (const auto& [partition, reader] : readers_) {
    const auto settle = std::bind_front(&PartitionReader::Settle, reader.get());
    if (!reader->is_settled()) setup_.pipeline.Push(partition, {.apply = [this, settle] { failure_.Attempt(settle); }});
  }
}

absl::Status Membership::Finish() {
  setup_.pipeline.Drain();
  Settle();
  setup_.pipeline.Drain();
  return failure_.status();
}

absl::Status Membership::Upkeep(LogConsumer& consumer) {
  if (!topic_check_.valid()) {
    topic_check_ = std::async(std::launch::async, &Membership::CheckTopicIsTheSame, this);
  } else if (topic_check_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    FP_RETURN_IF_ERROR(topic_check_.get());
  }
  for (const auto& [partition, reader] : readers_) {
    const auto tend = [this, &owned = *reader] {
      pb::WorkerCounters added;
      absl::Status tended = owned.ResumeDeferredParts(added);
      setup_.count(added);
      return tended.ok() ? owned.SealStaleParts(setup_.seals) : tended;
    };
    setup_.pipeline.Push(partition, {.apply = [this, tend] { failure_.Attempt(tend); }});
  }
  const bool is_full = SteadyNow() >= next_full_commit_;
  if (is_full) next_full_commit_ = SteadyNow() + kFullCommitInterval;
  return Commit(consumer, is_full);
}

absl::Status Membership::Commit(LogConsumer& consumer, bool even_if_unchanged) {
  for (const auto& [partition, reader] : readers_) {
    const Offset offset = reader->committable();
    const auto [last, is_first] = committed_.try_emplace(partition, offset);
    if (std::exchange(last->second, offset) != offset || is_first || even_if_unchanged)
      FP_RETURN_IF_ERROR(consumer.Commit(partition, offset));
  }
  return absl::OkStatus();
}

// The next owner decodes open parts again, which it cannot if their start has expired. Those are ended here first.
absl::StatusOr<bool> Membership::PrepareToLeave() {
  setup_.pipeline.Drain();
  bool may_leave = true;
  for (const auto& [partition, reader] : readers_) {
    pb::LogRange nothing;
    nothing.set_partition(partition);
    FP_ASSIGN_OR_RETURN(const pb::LogPage bounds, setup_.log.ReadPage(nothing));
    FP_ASSIGN_OR_RETURN(const bool has_any,
                        reader->SealPartsBefore(setup_.seals.on_leaving ? INT64_MAX : bounds.oldest()));
    may_leave &= !has_any;
  }
  return may_leave;
}

absl::StatusOr<std::vector<Offset>> Membership::OnAssigned(std::span<const Assignment> assignments) {
  FP_RETURN_IF_ERROR(Finish());
  committed_.clear();
  Drop([&](Partition partition) {
    return std::ranges::find(assignments, partition, &Assignment::partition) == assignments.end();
  });
  std::vector<Offset> starts;
  for (const Assignment& assignment : assignments) {
    FP_RETURN_IF_ERROR(Take(assignment));
    starts.push_back(readers_.at(assignment.partition)->progress().next_offset());
  }
  FP_RETURN_IF_ERROR(setup_.on_assigned());
  const std::lock_guard lock(mutex_);
  is_assigned_ = true;
  joined_at_ = joined_at_.value_or(SteadyNow());
  return starts;
}

absl::Status Membership::Take(const Assignment& assignment) {
  const Partition partition = assignment.partition;
  if (!histories_.contains(partition)) {
    const std::lock_guard lock(mutex_);
    histories_[partition] = std::make_shared<PartitionHistory>(partition, setup_.log, setup_.store);
  }
  PartitionHistory& history = *histories_.at(partition);
  FP_RETURN_IF_ERROR(history.Refresh());
  FP_ASSIGN_OR_RETURN(const bool is_remade, history.DetectRemadeTopic(assignment));
  if (const auto kept = readers_.find(partition); kept != readers_.end()) {
    // If the committed offset has moved on, another worker has had the partition, and has done more of the work.
    const Offset next = kept->second->progress().next_offset();
    if (!is_remade && assignment.committed && *assignment.committed <= kept->second->committable() &&
        assignment.oldest <= next && next <= assignment.end) {
      return absl::OkStatus();
    }
    Drop([&](Partition each) { return each == partition; });
  }
  auto reader = std::make_unique<PartitionReader>(partition, setup_.log, setup_.store, history);
  FP_RETURN_IF_ERROR(reader->Start(is_remade ? std::nullopt : assignment.committed, assignment.oldest));
  const std::lock_guard lock(mutex_);
  readers_[partition] = std::move(reader);
  return absl::OkStatus();
}

// Progress goes before the open parts do, so that no query takes a listing without them for complete.
void Membership::Drop(const std::function<bool(Partition)>& is_unwanted) {
  std::vector<std::unique_ptr<PartitionReader>> dropped;
  const std::lock_guard lock(mutex_);
  for (auto& [partition, reader] : readers_) {
    if (is_unwanted(partition)) dropped.push_back(std::move(reader));
  }
  std::erase_if(readers_, [](const auto& entry) { return !entry.second; });
}

void Membership::OnRevoked() {
  const std::lock_guard lock(mutex_);
  is_assigned_ = false;
}

absl::Status Membership::OnMessage(LogMessage message) {
  const auto owned = readers_.find(message.partition);
  if (owned == readers_.end()) return absl::OkStatus();
  if (message.is_unreadable) {
    const auto lose = std::bind_front(&PartitionReader::Lose, owned->second.get(), message.offset);
    setup_.pipeline.Push(message.partition, {.apply = [this, lose] { failure_.Attempt(lose); }});
    return absl::OkStatus();
  }
  const RecordPlace place{message.partition, message.offset, message.receipt_ns};
  if (message.is_erased) {
    const auto skip = std::bind_front(&PartitionReader::Skip, owned->second.get(), place);
    setup_.pipeline.Push(message.partition, {.apply = [this, skip] { failure_.Attempt(skip); }});
    return absl::OkStatus();
  }
  const auto apply = [this, place, &reader = *owned->second](absl::StatusOr<DecodedRecord>& record,
                                                             const SharedBytes& bytes) {
    pb::WorkerCounters added;
    absl::Status applied = reader.Apply(place, record, *bytes, added);
    setup_.count(added);
    return applied;
  };
  if (setup_.fatal_records != nullptr && setup_.fatal_records->Has(place)) {
    const auto reject = [apply, bytes = std::make_shared<const std::string>(std::move(message.bytes))] {
      absl::StatusOr<DecodedRecord> record =
          absl::ResourceExhaustedError("this worker died while it decoded the record");
      return apply(record, bytes);
    };
    setup_.pipeline.Push(message.partition, {.apply = [this, reject] { failure_.Attempt(reject); }});
    return absl::OkStatus();
  }
  setup_.pipeline.Push(message.partition, MakeRecordJob(place, std::move(message.bytes), failure_, apply));
  return absl::OkStatus();
}

pb::Progress Membership::progress() const {
  const std::lock_guard lock(mutex_);
  pb::Progress progress;
  for (const auto& [partition, reader] : readers_)
    (*progress.add_partitions() = reader->progress()).set_is_owned(is_assigned_);
  return progress;
}

std::optional<Nanos> Membership::joined_at() const {
  const std::lock_guard lock(mutex_);
  return joined_at_;
}

std::map<Partition, std::shared_ptr<PartitionHistory>> Membership::OwnedHistories() const {
  const std::lock_guard lock(mutex_);
  auto owned = histories_;
  std::erase_if(owned, [&](const auto& entry) { return !readers_.contains(entry.first); });
  return owned;
}

absl::Status Membership::AcknowledgeLosses() {
  for (const auto& [partition, history] : OwnedHistories()) FP_RETURN_IF_ERROR(history->AcknowledgeLosses());
  return absl::OkStatus();
}

// A consumer goes on at its old offsets in a topic that was made anew. There, a record that is newer than the mark
// stands at or before it. If the log cannot be asked, the next check may do better.
absl::Status Membership::CheckTopicIsTheSame() const {
  const auto owned = OwnedHistories();
  std::map<Partition, pb::Mark> marks;
  std::map<Partition, Nanos> times;
  for (const auto& [partition, history] : owned) {
    if (const std::optional<pb::Mark> mark = history->mark())
      times[partition] = (marks[partition] = *mark).receipt_ns();
  }
  for (const auto& [partition, newer] : setup_.log.FindFirstAfter(times).value_or(EndOffsets())) {
    if (newer <= marks[partition].offset() && owned.at(partition)->IsReplaced(marks[partition]).value_or(false))
      return absl::FailedPreconditionError("the topic was deleted and made again");
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
