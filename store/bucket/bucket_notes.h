#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/bucket.pb.h"
#include "store/catalog/catalog.h"

namespace fleetprof {

// What a store knows of its bucket, beside each part's copy. Thread-safe. The database must outlive it.
class BucketNotes {
 public:
  BucketNotes(Database& database, const std::filesystem::path& directory);

  // The next finished parts of a partition that the store holds and the bucket lacks, oldest first. `cursor` starts
  // empty.
  absl::StatusOr<std::vector<pb::CatalogEntry>> ToUpload(Partition partition, std::string& cursor, size_t limit) const;
  absl::StatusOr<std::vector<Partition>> PartitionsToUpload() const;
  // The same, of those that both lack.
  absl::StatusOr<std::vector<pb::CatalogEntry>> Lacking(Partition partition, std::string& cursor, size_t limit) const;

  // The names of the objects in a folder whose index was read, after `after`, and up to `last` unless that is empty.
  absl::StatusOr<std::set<std::string>> KnownObjects(const std::string& folder, const std::string& after,
                                                     const std::string& last) const;

  // Empty if it is not.
  absl::StatusOr<pb::KnownObject> Known(const std::string& object) const;

  // The copies that are to leave one object.
  struct Unwanted {
    std::string object;
    std::set<std::string> part_keys;
    // The Unix time by which the first must.
    Nanos due_ns = INT64_MAX;
    // How many it has in all; 0 if that is not known.
    size_t parts = 0;
  };
  // Of the first object of the folder after `after`; without a name if there is none.
  absl::StatusOr<Unwanted> NextUnwanted(const std::string& folder, const std::string& after) const;
  absl::StatusOr<Unwanted> UnwantedIn(const std::string& object) const;

  // The partitions of which the store has once read all that the bucket had. A copy of the store has none.
  absl::StatusOr<std::set<Partition>> PartitionsWithHistory() const;
  absl::Status SetHasHistory(Partition partition, bool has_history);

 private:
  absl::StatusOr<std::vector<pb::CatalogEntry>> Next(const char* index, Partition partition, std::string& cursor,
                                                     size_t limit) const;

  Database& database_;
  const std::string directory_identity_;
};

}  // namespace fleetprof
