#include "parse/archive/archiver.h"

#include "base/http/http_client.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr Nanos kRoundPause = kSecond;
// Looking costs a request, and finds something only after a change of owner.
constexpr Nanos kLookInterval = 30 * kSecond;
constexpr Nanos kWholeLookInterval = kHour;
// By then the next owner has read the objects.
constexpr Nanos kKeepAfterHandover = 5 * kMinute;
constexpr size_t kPartsInARebuild = 2000;

}  // namespace

Archiver::Archiver(Store& store, ArchiveSetup setup)
    : store_(store), setup_(std::move(setup)), root_(UrlEncode(setup_.replica) + '/') {}

void Archiver::Start(const ArchiveOptions& options) {
  options_ = options;
  const std::set<Partition> known = store_.bucket_notes().PartitionsWithHistory().value_or(std::set<Partition>());
  for (const Partition partition : known) FolderOf(partition);
  FolderOf(kNoPartition);
  const std::lock_guard lock(mutex_);
  with_history_ = known;
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Archiver::Wake() {
  const std::lock_guard lock(mutex_);
  ++assignment_;
  restored_.clear();
  woken_.notify_all();
}

void Archiver::Annotate(pb::Progress& progress) const {
  const std::lock_guard lock(mutex_);
  for (pb::PartitionProgress& each : *progress.mutable_partitions()) {
    each.set_is_restoring(!restored_.contains(each.partition()));
    if (gaps_.contains(each.partition())) {
      each.set_history_gap(ValidUtf8("may have history that cannot be read: " + gaps_.at(each.partition())));
    } else if (!with_history_.contains(each.partition())) {
      each.set_history_gap(ValidUtf8("is still looking for its history in " + store_.bucket()->url()));
    }
  }
}

void Archiver::Run(const std::stop_token& stop) {
  Nanos pause_after_failure = kRoundPause;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const uint64_t assignment = assignment_;
    lock.unlock();
    std::unique_lock round(round_mutex_);
    const absl::Status outcome = Tend(stop);
    Nanos pause = uploading_.empty() ? std::min(kRoundPause, options_.upload_interval) : kMillisecond;
    round.unlock();
    if (stop.stop_requested()) return;
    Report(outcome);
    const Nanos longest = std::clamp(options_.upload_interval, kRoundPause, kLookInterval);
    if (!outcome.ok()) pause = pause_after_failure;
    pause_after_failure = outcome.ok() ? kRoundPause : std::min(2 * pause_after_failure, longest);
    lock.lock();
    woken_.wait_for(lock, stop, std::chrono::nanoseconds(pause), [&] { return assignment_ != assignment; });
  }
}

// A step that fails stays due, and holds up no other.
absl::Status Archiver::Tend(const std::stop_token& stop) {
  absl::Status outcome = LimitCache();
  outcome.Update(TakePartitions());
  awaited_.reset();
  for (auto& [partition, owned] : owned_) {
    if (SteadyNow() >= owned.next_look) outcome.Update(Restore(partition, owned, stop));
  }
  if (stop.stop_requested() || (uploading_.empty() && SteadyNow() < next_upload_)) return outcome;
  const absl::StatusOr<bool> has_more = UploadSome();
  outcome.Update(has_more.status());
  // Only now, since a copy may be unwanted because of one that had to be uploaded.
  if (!has_more.value_or(!absl::IsDataLoss(has_more.status()))) outcome.Update(Tidy());
  next_upload_ = outcome.ok() ? SteadyNow() + options_.upload_interval : 0;
  return outcome;
}

absl::Status Archiver::LimitCache() {
  FP_ASSIGN_OR_RETURN(const uint64_t cached, store_.columns().CountCached());
  // A disk that is nearly full gives up a little more each round.
  if (!setup_.disk.CheckRoom().ok()) return store_.LimitCache(std::min(options_.cache_bytes, cached / 8 * 7));
  // The bucket may have lost objects while this process was not running, and the disk can make up for them.
  has_looked_ |= (is_idle_ || !owned_.empty()) &&
                 std::ranges::all_of(owned_, [](const auto& each) { return each.second.has_looked; });
  return store_.LimitCache(has_looked_ ? options_.cache_bytes : std::max(options_.cache_bytes, cached));
}

absl::Status Archiver::TakePartitions() {
  std::unique_lock lock(mutex_);
  const uint64_t assignment = assignment_;
  lock.unlock();
  const std::set<Partition> own = setup_.own_partitions();
  std::erase_if(owned_, [&](const auto& entry) { return !own.contains(entry.first); });
  if (assignment == taken_assignment_ && own.size() == owned_.size()) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const size_t partitions, setup_.count_partitions());
  is_idle_ = own.empty() && assignment > 1;
  lock.lock();
  partitions_ = std::max(static_cast<Partition>(partitions), 1);
  own_ = own;
  lock.unlock();
  owned_.clear();
  for (const Partition partition : own) owned_[partition];
  taken_assignment_ = assignment;
  // The new owners of its former partitions wait for it.
  next_upload_ = 0;
  return absl::OkStatus();
}

absl::Status Archiver::Restore(Partition partition, Owned& owned, const std::stop_token& stop) {
  const auto restore = [&]() -> absl::Status {
    // Before the look, so that what is uploaded in between is not decoded again.
    std::string cursor = owned.lacking_cursor;
    FP_ASSIGN_OR_RETURN(const auto lacking, store_.bucket_notes().Lacking(partition, cursor, 1));
    if (!lacking.empty() && !awaited_) awaited_ = setup_.partitions_to_await();
    FP_RETURN_IF_ERROR(FollowFolders(partition, owned, stop));
    bool is_unfinished = !lacking.empty();
    if (is_unfinished && !awaited_->contains(partition) && setup_.disk.CheckRoom().ok()) {
      FP_ASSIGN_OR_RETURN(is_unfinished, RebuildLacking(partition, owned));
    }
    owned.next_look = is_unfinished ? 0 : SteadyNow() + kLookInterval;
    return absl::OkStatus();
  };
  absl::Status outcome = restore();
  const std::lock_guard lock(mutex_);
  if (!outcome.ok() && !with_history_.contains(partition)) gaps_[partition] = MessageOf(outcome);
  if (assignment_ == taken_assignment_) restored_.insert(partition);
  return outcome;
}

absl::Status Archiver::FollowFolders(Partition partition, Owned& owned, const std::stop_token& stop) {
  if (owned.folders.empty()) {
    FP_ASSIGN_OR_RETURN(owned.folders, ArchiveFolder::FindFrom(*store_.bucket(), root_, partitions_));
    std::erase_if(owned.folders, [&](Partition other) { return other % partitions_ != partition; });
    owned.folders.push_back(partition);
    if (partition == 0) owned.folders.push_back(kNoPartition);
  }
  const bool is_whole = SteadyNow() >= owned.next_whole_look;
  std::string damage;
  for (const Partition folder : owned.folders) {
    FP_RETURN_IF_ERROR(FolderOf(folder).Follow(is_whole, stop));
    if (damage.empty()) damage = FolderOf(folder).damage();
  }
  if (is_whole) {
    // Nothing could show that the first listing was short.
    owned.next_whole_look = SteadyNow() + (std::exchange(owned.has_looked, true) ? kWholeLookInterval : kLookInterval);
    store_.bucket()->SweepPartialWrites(kDay);
  }
  FP_RETURN_IF_ERROR(store_.bucket_notes().SetHasHistory(partition, damage.empty()));
  const std::lock_guard lock(mutex_);
  if (damage.empty()) {
    gaps_.erase(partition);
    with_history_.insert(partition);
  } else {
    gaps_[partition] = damage;
    with_history_.erase(partition);
    // So that answers are whole soon after the object is removed.
    owned.next_whole_look = 0;
  }
  return absl::OkStatus();
}

// Returns whether there may be more.
absl::StatusOr<bool> Archiver::RebuildLacking(Partition partition, Owned& owned) {
  std::string cursor = owned.lacking_cursor;
  FP_ASSIGN_OR_RETURN(const auto lacking, store_.bucket_notes().Lacking(partition, cursor, kPartsInARebuild));
  if (lacking.empty() || !setup_.rebuild) return false;
  pb::RebuildRequest request;
  request.set_even_if_not_held(true);
  for (const pb::CatalogEntry& entry : lacking) request.add_parts()->set_key(PartKey(entry.part()));
  FP_ASSIGN_OR_RETURN(const pb::RebuildReply reply, setup_.rebuild(request));
  const auto rebuilt = std::ranges::count(reply.outcomes(), "", &pb::RebuildReply::Outcome::failure);
  LogInfo(fmt::format("partition {}: the bucket lacks {}; {} could be decoded again", partition,
                      Counted(lacking.size(), "part"), rebuilt));
  owned.lacking_cursor = cursor;
  next_upload_ = 0;
  return lacking.size() == kPartsInARebuild;
}

absl::StatusOr<bool> Archiver::UploadSome() {
  if (uploading_.empty()) {
    FP_ASSIGN_OR_RETURN(uploading_, store_.bucket_notes().PartitionsToUpload());
  }
  if (const std::lock_guard lock(mutex_); !upload_due_since_) upload_due_since_ = SteadyNow();
  absl::Status outcome;
  std::erase_if(uploading_, [&](Partition partition) {
    if (absl::IsUnavailable(outcome)) return true;
    const absl::StatusOr<bool> has_more = FolderOf(partition).UploadSome(!IsAnothers(partition));
    outcome.Update(has_more.status());
    return !has_more.value_or(false);
  });
  FP_RETURN_IF_ERROR(outcome);
  if (const std::lock_guard lock(mutex_); uploading_.empty()) upload_due_since_.reset();
  return !uploading_.empty();
}

absl::Status Archiver::Tidy() {
  absl::Status outcome;
  for (const auto& [partition, owned] : owned_) {
    for (const Partition folder : owned.folders) {
      outcome.Update(FolderOf(folder).Purge());
      if (absl::IsUnavailable(outcome)) return outcome;
      outcome.Update(FolderOf(folder).MergeSmallObjects());
    }
  }
  // One that has only lost touch with its group keeps all.
  for (auto folder = folders_.begin(); folder != folders_.end() && (is_idle_ || !owned_.empty());) {
    const Partition owner = std::max(folder->first, 0) % partitions_;
    if (owned_.contains(owner) || SteadyNow() - folder->second.last_use < kKeepAfterHandover) {
      ++folder;
      continue;
    }
    FP_RETURN_IF_ERROR(store_.bucket_notes().SetHasHistory(owner, false));
    std::unique_lock lock(mutex_);
    with_history_.erase(owner);
    lock.unlock();
    FP_RETURN_IF_ERROR(folder->second.objects.Release());
    folder = folders_.erase(folder);
  }
  return outcome;
}

ArchiveFolder& Archiver::FolderOf(Partition partition) {
  if (!folders_.contains(partition)) folders_.emplace(partition, Folder{{store_, root_, partition}});
  Folder& folder = folders_.at(partition);
  folder.last_use = SteadyNow();
  return folder.objects;
}

bool Archiver::IsAnothers(Partition partition) const {
  const std::lock_guard lock(mutex_);
  return own_ && !own_->contains(std::max(partition, 0) % partitions_);
}

absl::Status Archiver::CheckHasHistory() const {
  const std::lock_guard lock(mutex_);
  const auto is_whole = [&](Partition each) { return restored_.contains(each) && with_history_.contains(each); };
  if (own_ && !own_->empty() && std::ranges::all_of(*own_, is_whole)) return absl::OkStatus();
  return absl::UnavailableError("the bucket's history is not read yet");
}

absl::StatusOr<uint64_t> Archiver::MeasureHistory() {
  std::map<Partition, uint64_t> sums;
  uint64_t total = 0;
  FP_RETURN_IF_ERROR(store_.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    if (IsAnothers(entry.part().partition())) return true;
    sums[entry.part().partition()] += DiskBytesOf(entry);
    total += DiskBytesOf(entry);
    return true;
  }));
  const std::lock_guard lock(mutex_);
  history_bytes_ = std::move(sums);
  return total;
}

std::map<Partition, uint64_t> Archiver::history_bytes() const {
  std::unique_lock lock(mutex_);
  std::map<Partition, uint64_t> sums = history_bytes_;
  lock.unlock();
  std::erase_if(sums, [&](const auto& sum) { return IsAnothers(sum.first); });
  return sums;
}

void Archiver::Stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

absl::Status Archiver::UploadAll(Nanos deadline) {
  const std::lock_guard round(round_mutex_);
  absl::Status damage;
  // One that was under way may have passed what has ended since.
  for (bool is_from_the_start = uploading_.empty();;) {
    const absl::Status outcome = UploadSome().status();
    if (!outcome.ok() && !absl::IsDataLoss(outcome)) {
      if (!absl::IsUnavailable(outcome) || SteadyNow() >= deadline) return Within("uploading", outcome);
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      is_from_the_start = false;
      continue;
    }
    damage.Update(outcome);
    if (uploading_.empty() && std::exchange(is_from_the_start, true)) break;
  }
  FP_RETURN_IF_ERROR(store_.Sync());
  return damage;
}

absl::Status Archiver::EraseDeleted() {
  const std::lock_guard round(round_mutex_);
  absl::Status outcome = TakePartitions();
  for (auto& [partition, owned] : owned_) {
    owned.next_whole_look = 0;
    FP_RETURN_IF_ERROR(FollowFolders(partition, owned, {}));
    for (const Partition folder : owned.folders) outcome.Update(FolderOf(folder).Purge());
  }
  return outcome;
}

void Archiver::Report(const absl::Status& outcome) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(trouble_, outcome).code() == outcome.code()) return;
  outcome.ok() ? LogInfo("the use of the bucket goes on")
               : LogWarning("the use of the bucket is held up: " + MessageOf(outcome));
}

absl::Status Archiver::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

Nanos Archiver::upload_delay() const {
  const std::lock_guard lock(mutex_);
  return upload_due_since_ ? SteadyNow() - *upload_due_since_ : 0;
}

}  // namespace fleetprof
