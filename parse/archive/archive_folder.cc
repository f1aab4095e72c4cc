#include "parse/archive/archive_folder.h"

#include <random>

#include "base/parallel.h"
#include "base/text.h"
#include "parse/archive/object_copier.h"

namespace fleetprof {
namespace {

constexpr uint64_t kFullObjectBytes = uint64_t{64} << 20;
// These bound the memory of an index.
constexpr size_t kPartsInAnUpload = 2048;
constexpr size_t kPartsInAMerge = 4096;
constexpr size_t kIndexesAtOnce = 4;
constexpr size_t kNamesAtOnce = 100'000;
constexpr int kMostRelistings = 3;
// So many objects of about one size become one. Each byte is so rewritten at most three times.
constexpr size_t kObjectsInAMerge = 16;
constexpr uint64_t kSmallObjectBytes = kFullObjectBytes / kObjectsInAMerge;
constexpr size_t kMostSmallObjects = 10'000;
constexpr size_t kPartitionDigits = 5;

// Of one width, so that names sort as their numbers do.
std::string FolderOfPartition(const std::string& root, Partition partition) {
  return partition == kNoPartition ? root + "imported/" : fmt::format("{}p{:0{}}/", root, partition, kPartitionDigits);
}

std::string TimeInName(Nanos time) { return fmt::format("{:019}", std::max<Nanos>(time, 0)); }

int SizeClassOf(uint64_t bytes) {
  return static_cast<int>(bytes > kSmallObjectBytes >> 8) + static_cast<int>(bytes > kSmallObjectBytes >> 4);
}

// Later than its last copy's whatever the clocks, and no other upload's.
int64_t NextVersionOf(const pb::CatalogEntry& entry) {
  thread_local std::mt19937 chance{std::random_device()()};
  return std::max(UnixNow(), entry.copy().version() + 1) +
         std::uniform_int_distribution<Nanos>(0, kMillisecond)(chance);
}

absl::Status AddStoredPart(Store& store, const pb::CatalogEntry& entry, ObjectWriter& writer) {
  pb::ObjectIndex::Part part;
  *part.mutable_info() = entry.part();
  part.set_version(NextVersionOf(entry));
  FP_ASSIGN_OR_RETURN(*part.mutable_manifest(), store.catalog().Manifest(entry.generation()));
  ColumnLoader::Fetched fetched;
  return writer.Add(std::move(part), [&](uint32_t block, size_t column) {
    return store.columns().LoadOnce(entry.generation(), block, column, fetched);
  });
}

bool IsBeyondRetrying(const absl::Status& failure) { return absl::IsDataLoss(failure) || absl::IsNotFound(failure); }

}  // namespace

ArchiveFolder::ArchiveFolder(Store& store, const std::string& root, Partition partition)
    : store_(store), bucket_(*store.bucket()), partition_(partition), folder_(FolderOfPartition(root, partition)) {}

absl::StatusOr<std::vector<Partition>> ArchiveFolder::FindFrom(Bucket& bucket, const std::string& root,
                                                               Partition first) {
  std::vector<Partition> found;
  for (Partition next = first;; next = found.back() + 1) {
    FP_ASSIGN_OR_RETURN(const Bucket::Page page, bucket.List(root, FolderOfPartition(root, next - 1) + '~', 1));
    if (page.objects.empty()) return found;
    const std::string& name = page.objects[0].name;
    const auto number = static_cast<Partition>(ParseInt(name.substr(root.size() + 1, kPartitionDigits)).value_or(-1));
    if (number < next || !name.starts_with(FolderOfPartition(root, number))) return found;
    found.push_back(number);
  }
}

std::string ArchiveFolder::NewName() {
  latest_time_ = std::max(UnixNow(), latest_time_ + 1);
  return fmt::format("{}{}-{}{}", folder_, TimeInName(latest_time_), RandomHex(8), kObjectEnding);
}

void ArchiveFolder::Note(const Bucket::Object& object) {
  const Nanos time = ParseInt(object.name.substr(folder_.size(), TimeInName(0).size())).value_or(0);
  if (IsPossibleTime(time)) latest_time_ = std::max(latest_time_, time);
  if (object.bytes <= kSmallObjectBytes && small_.size() < kMostSmallObjects) small_[object.name] = object.bytes;
}

absl::Status ArchiveFolder::Follow(bool is_whole, const std::stop_token& stop) {
  const std::string start = is_whole ? "" : folder_ + TimeInName(std::min(latest_time_, UnixNow()) - kHour);
  std::set<std::string> gone;
  int relistings = 0;
  for (std::string after = start;;) {
    FP_ASSIGN_OR_RETURN(Bucket::Page page, bucket_.List(folder_, after, kNamesAtOnce));
    const std::string last = page.has_more ? page.objects.back().name : "";
    FP_ASSIGN_OR_RETURN(std::set<std::string> known, store_.bucket_notes().KnownObjects(folder_, after, last));
    damaged_.erase(damaged_.upper_bound(after), page.has_more ? damaged_.upper_bound(last) : damaged_.end());
    std::erase_if(page.objects, [&](const Bucket::Object& object) {
      const bool is_known = known.erase(object.name) != 0;
      if (is_known && is_whole) Note(object);
      return is_known || !object.name.ends_with(kObjectEnding);
    });
    FP_ASSIGN_OR_RETURN(const bool has_read_all, Adopt(page.objects, stop));
    // What has taken the place of one may be missing from this page.
    if (!has_read_all && ++relistings <= kMostRelistings) continue;
    gone.merge(known);
    if (!page.has_more) break;
    after = last;
  }
  // Last, when their parts have been found in those that replace them.
  for (const std::string& name : gone) FP_RETURN_IF_ERROR(ForgetIfGone(name));
  return absl::OkStatus();
}

absl::StatusOr<bool> ArchiveFolder::Adopt(const std::vector<Bucket::Object>& objects, const std::stop_token& stop) {
  bool has_read_all = true;
  for (size_t first = 0; first < objects.size(); first += kIndexesAtOnce) {
    if (stop.stop_requested()) return absl::CancelledError("it is stopping");
    const auto indexes = InParallel(std::min(kIndexesAtOnce, objects.size() - first),
                                    [&](size_t i) { return ReadObjectIndex(bucket_, objects[first + i]); });
    for (size_t i = 0; i < indexes.size(); ++i) {
      const Bucket::Object& object = objects[first + i];
      const absl::Status& read = indexes[i].status();
      if (read.ok()) {
        FP_RETURN_IF_ERROR(store_.AdoptObject(object.name, *indexes[i]));
        Note(object);
      } else if (IsBeyondRetrying(read)) {
        has_read_all &= !absl::IsNotFound(read);
        damaged_[object.name] = MessageOf(read);
      } else {
        return read;
      }
    }
  }
  return has_read_all;
}

// SeaweedFS lists nothing, without an error, while it shuts down.
absl::Status ArchiveFolder::ForgetIfGone(const std::string& name) {
  const absl::Status read = bucket_.Get(name, 0, 1).status();
  if (absl::IsNotFound(read)) return Forget(name);
  FP_RETURN_IF_ERROR(read);
  return Error(Code::kUnavailable, "a listing has left out {}", Printable(bucket_.UrlOf(name)));
}

absl::Status ArchiveFolder::Forget(const std::string& name) {
  small_.erase(name);
  FP_ASSIGN_OR_RETURN(const size_t lost, store_.ForgetObject(name));
  if (lost != 0) {
    LogWarning(fmt::format("the object {} is missing, with {}", Printable(bucket_.UrlOf(name)), Counted(lost, "part")));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ArchiveFolder::UploadSome(bool is_owner) {
  std::string cursor = upload_cursor_;
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> entries, store_.bucket_notes().ToUpload(partition_, cursor, 1));
  if (entries.empty()) {
    upload_cursor_.clear();
    FP_RETURN_IF_ERROR(std::exchange(unreadable_, {}));
    return false;
  }
  pb::ObjectIndex index;
  std::vector<uint64_t> generations;
  const auto fill = [&](const ByteSink& sink) -> absl::Status {
    ObjectWriter writer(sink);
    while (!entries.empty()) {
      const pb::CatalogEntry& entry = entries[0];
      absl::Status added = AddStoredPart(store_, entry, writer);
      if (added.ok()) generations.push_back(entry.generation());
      if (!added.ok() && !IsBeyondRetrying(added)) return added;
      // The owner has replaced the object, which this store does not follow.
      if (!added.ok() && !is_owner && entry.has_copy()) FP_RETURN_IF_ERROR(store_.ReleaseObject(entry.copy().object()));
      // Unless it was deleted or rebuilt meanwhile.
      if (!added.ok() && store_.catalog().Manifest(entry.generation()).ok())
        unreadable_ = Within("cannot upload session " + SessionName(entry.part().session()), added);
      if (generations.size() == kPartsInAnUpload || writer.bytes() >= kFullObjectBytes) break;
      FP_ASSIGN_OR_RETURN(entries, store_.bucket_notes().ToUpload(partition_, cursor, 1));
    }
    index = writer.index();
    return generations.empty() ? absl::CancelledError("") : writer.Finish();
  };
  const std::string name = NewName();
  const absl::StatusOr<uint64_t> bytes = bucket_.Put(name, fill);
  if (!absl::IsCancelled(bytes.status())) {
    FP_RETURN_IF_ERROR(bytes.status());
    FP_RETURN_IF_ERROR(store_.AdoptObject(name, index, generations));
    Note({name, *bytes});
  }
  // What has ended since waits for the next round, or a busy worker would never pause.
  upload_cursor_ = entries.empty() ? "" : cursor;
  if (entries.empty()) FP_RETURN_IF_ERROR(std::exchange(unreadable_, {}));
  return !entries.empty();
}

absl::Status ArchiveFolder::Purge() {
  absl::Status damage;
  for (std::string after;;) {
    FP_ASSIGN_OR_RETURN(const BucketNotes::Unwanted unwanted, store_.bucket_notes().NextUnwanted(folder_, after));
    if (unwanted.object.empty()) return damage;
    after = unwanted.object;
    if (unwanted.due_ns > UnixNow() && unwanted.part_keys.size() * 4 < unwanted.parts) continue;
    FP_ASSIGN_OR_RETURN(const Bucket::Page page, bucket_.List(folder_, after.substr(0, after.size() - 1), 1));
    if (page.objects.empty() || page.objects[0].name != after) {
      // Another has replaced it.
      FP_RETURN_IF_ERROR(Follow(/*is_whole=*/true));
      FP_RETURN_IF_ERROR(ForgetIfGone(after));
      continue;
    }
    absl::StatusOr<pb::ObjectIndex> index = ReadObjectIndex(bucket_, page.objects[0]);
    absl::Status replaced = index.ok() ? Replace(page.objects, {*std::move(index)}) : index.status();
    if (absl::IsDataLoss(replaced)) replaced = Abandon(after, replaced);
    if (!IsBeyondRetrying(replaced)) FP_RETURN_IF_ERROR(replaced);
    damage.Update(replaced);
  }
}

absl::Status ArchiveFolder::Abandon(const std::string& name, const absl::Status& damage) {
  FP_RETURN_IF_ERROR(store_.UploadPartsAgain(name));
  upload_cursor_.clear();
  absl::StatusOr<bool> has_more = true;
  while (has_more.value_or(false)) has_more = UploadSome(/*is_owner=*/true);
  if (!IsBeyondRetrying(has_more.status())) FP_RETURN_IF_ERROR(has_more.status());
  FP_ASSIGN_OR_RETURN(const BucketNotes::Unwanted unwanted, store_.bucket_notes().UnwantedIn(name));
  if (unwanted.part_keys.size() != unwanted.parts)
    return Within("a deleted session stays until the others of its object are replayed or deleted", damage);
  FP_RETURN_IF_ERROR(bucket_.Delete(name));
  return Forget(name);
}

absl::Status ArchiveFolder::MergeSmallObjects() {
  std::map<int, std::vector<Bucket::Object>> classes;
  const auto full = std::ranges::find_if(small_, [&](const auto& object) {
    std::vector<Bucket::Object>& alike = classes[SizeClassOf(object.second)];
    alike.push_back({object.first, object.second});
    return alike.size() == kObjectsInAMerge;
  });
  if (full == small_.end()) return absl::OkStatus();
  std::vector<Bucket::Object> sources;
  std::vector<pb::ObjectIndex> indexes;
  size_t parts = 0;
  for (const Bucket::Object& object : classes[SizeClassOf(full->second)]) {
    absl::StatusOr<pb::ObjectIndex> index = ReadObjectIndex(bucket_, object);
    if (!IsBeyondRetrying(index.status())) FP_RETURN_IF_ERROR(index.status());
    small_.erase(object.name);
    if (!index.ok() || parts + index->parts_size() > kPartsInAMerge) continue;
    parts += index->parts_size();
    sources.push_back(object);
    indexes.push_back(*std::move(index));
  }
  const absl::Status replaced = sources.size() < 2 ? absl::OkStatus() : Replace(sources, indexes);
  return IsBeyondRetrying(replaced) ? absl::OkStatus() : replaced;
}

absl::Status ArchiveFolder::Replace(const std::vector<Bucket::Object>& sources,
                                    const std::vector<pb::ObjectIndex>& indexes) {
  for (const Bucket::Object& source : sources) Note(source);
  pb::ObjectIndex index;
  const auto fill = [&](const ByteSink& sink) -> absl::Status {
    ObjectWriter writer(sink);
    for (size_t i = 0; i < sources.size(); ++i)
      FP_RETURN_IF_ERROR(CopyWhatIsWanted(store_, sources[i], indexes[i], writer));
    index = writer.index();
    return index.parts().empty() && index.deletions().empty() ? absl::CancelledError("") : writer.Finish();
  };
  const std::string name = NewName();
  const absl::StatusOr<uint64_t> bytes = bucket_.Put(name, fill);
  if (!absl::IsCancelled(bytes.status())) {
    FP_RETURN_IF_ERROR(bytes.status());
    FP_RETURN_IF_ERROR(store_.AdoptObject(name, index));
    Note({name, *bytes});
  }
  for (const Bucket::Object& source : sources) {
    FP_RETURN_IF_ERROR(bucket_.Delete(source.name));
    FP_RETURN_IF_ERROR(Forget(source.name));
  }
  return absl::OkStatus();
}

absl::Status ArchiveFolder::Release() {
  FP_ASSIGN_OR_RETURN(const std::set<std::string> names, store_.bucket_notes().KnownObjects(folder_, "", ""));
  for (const std::string& name : names) FP_RETURN_IF_ERROR(store_.ReleaseObject(name));
  return absl::OkStatus();
}

}  // namespace fleetprof
