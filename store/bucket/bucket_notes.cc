#include "store/bucket/bucket_notes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

Partition PartitionInKey(std::string_view key) { return static_cast<Partition>(FromBigEndian(key.substr(1, 4))); }

std::string IdentityOf(const std::filesystem::path& directory) {
  struct statx facts{};
  statx(AT_FDCWD, directory.c_str(), 0, STATX_INO | STATX_BTIME, &facts);
  return fmt::format("{} {} {}", facts.stx_ino, facts.stx_btime.tv_sec, facts.stx_btime.tv_nsec);
}

}  // namespace

BucketNotes::BucketNotes(Database& database, const std::filesystem::path& directory)
    : database_(database), directory_identity_(IdentityOf(directory)) {}

absl::StatusOr<pb::KnownObject> BucketNotes::Known(const std::string& object) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(keys::KnownObject(object)));
  pb::KnownObject known;
  if (known.ParseFromString(value.value_or(""))) return known;
  return Error(Code::kDataLoss, "the catalog's note of the object {} is damaged", object);
}

absl::StatusOr<std::vector<pb::CatalogEntry>> BucketNotes::Next(const char* index, Partition partition,
                                                                std::string& cursor, size_t limit) const {
  const std::unique_ptr<const Database> frozen = database_.Freeze();
  std::vector<std::string> part_keys;
  FP_RETURN_IF_ERROR(frozen->Scan(keys::OfPartition(index, partition), std::string(cursor),
                                  [&](std::string_view key, std::string_view part) {
                                    part_keys.emplace_back(part);
                                    cursor = std::string(key) + '\0';
                                    return part_keys.size() < limit;
                                  }));
  std::vector<pb::CatalogEntry> entries;
  for (const std::string& key : part_keys) {
    FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, Catalog(*frozen).Find(key));
    if (entry) entries.push_back(*std::move(entry));
  }
  return entries;
}

absl::StatusOr<std::vector<pb::CatalogEntry>> BucketNotes::ToUpload(Partition partition, std::string& cursor,
                                                                    size_t limit) const {
  return Next(keys::kToUpload, partition, cursor, limit);
}

absl::StatusOr<std::vector<pb::CatalogEntry>> BucketNotes::Lacking(Partition partition, std::string& cursor,
                                                                   size_t limit) const {
  return Next(keys::kLacking, partition, cursor, limit);
}

absl::StatusOr<std::vector<Partition>> BucketNotes::PartitionsToUpload() const {
  std::vector<Partition> partitions;
  const auto add = [&](std::string_view key, std::string_view /*part*/, std::string& skip_to) {
    partitions.push_back(PartitionInKey(key));
    skip_to = keys::OfPartition(keys::kToUpload, partitions.back() + 1);
    // That of imports sorts last.
    return partitions.back() != kNoPartition;
  };
  FP_RETURN_IF_ERROR(database_.Walk(keys::kToUpload, "", add));
  return partitions;
}

absl::StatusOr<std::set<std::string>> BucketNotes::KnownObjects(const std::string& folder, const std::string& after,
                                                                const std::string& last) const {
  std::set<std::string> names;
  FP_RETURN_IF_ERROR(database_.Scan(keys::KnownObject(folder), keys::KnownObject(after) + '\0',
                                    [&](std::string_view key, std::string_view /*parts*/) {
                                      if (!last.empty() && key.substr(1) > last) return false;
                                      names.emplace(key.substr(1));
                                      return true;
                                    }));
  return names;
}

absl::StatusOr<BucketNotes::Unwanted> BucketNotes::NextUnwanted(const std::string& folder,
                                                                const std::string& after) const {
  std::string object;
  FP_RETURN_IF_ERROR(database_.Scan(keys::UnwantedIn(folder), keys::UnwantedIn(after) + '\1',
                                    [&](std::string_view key, std::string_view /*due*/) {
                                      object = key.substr(1, key.find('\0') - 1);
                                      return false;
                                    }));
  return object.empty() ? Unwanted() : UnwantedIn(object);
}

absl::StatusOr<BucketNotes::Unwanted> BucketNotes::UnwantedIn(const std::string& object) const {
  Unwanted unwanted{object};
  const std::string prefix = keys::Unwanted(object, "");
  FP_RETURN_IF_ERROR(database_.Scan(prefix, "", [&](std::string_view key, std::string_view due) {
    unwanted.part_keys.emplace(key.substr(prefix.size()));
    unwanted.due_ns = std::min(unwanted.due_ns, static_cast<Nanos>(FromBigEndian(due)));
    return true;
  }));
  FP_ASSIGN_OR_RETURN(const pb::KnownObject known, Known(object));
  unwanted.parts = known.part_keys_size();
  return unwanted;
}

absl::StatusOr<std::set<Partition>> BucketNotes::PartitionsWithHistory() const {
  std::set<Partition> partitions;
  FP_RETURN_IF_ERROR(database_.Scan(keys::kHasHistory, "", [&](std::string_view key, std::string_view directory) {
    if (directory == directory_identity_) partitions.insert(PartitionInKey(key));
    return true;
  }));
  return partitions;
}

absl::Status BucketNotes::SetHasHistory(Partition partition, bool has_history) {
  const std::string key = keys::OfPartition(keys::kHasHistory, partition);
  WriteBatch batch;
  has_history ? batch.Put(key, directory_identity_) : batch.Delete(key);
  return database_.Write(batch);
}

}  // namespace fleetprof
