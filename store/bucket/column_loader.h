#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/bucket/bucket.h"
#include "proto/bucket.pb.h"
#include "store/catalog/database.h"

namespace fleetprof {

// Gives stored columns from the disk, or else from the bucket; and keeps the disk as a cache of what the bucket has. So
// no reader can tell where a column lies. Thread-safe. The database and the bucket must outlive it.
class ColumnLoader {
 public:
  // The bucket may be null.
  ColumnLoader(Database& database, Bucket* bucket) : database_(database), bucket_(bucket) {}

  // Carries the chunk that was fetched last from one call to the next, for one reader.
  struct Fetched {
    uint64_t generation = 0;
    pb::Chunk chunk;
  };
  // kNotFound if neither has it; kDataLoss, with its name, if an object is damaged or missing; kUnavailable while the
  // bucket fails. What is fetched goes to the disk too, if there is room.
  absl::StatusOr<std::string> Load(uint64_t generation, uint32_t block, size_t column);
  // For reading all of a part once, which must not push what queries read out of any cache.
  absl::StatusOr<std::string> LoadOnce(uint64_t generation, uint32_t block, size_t column, Fetched& fetched);
  // From the bucket, whatever the disk has.
  absl::Status VerifyCopy(uint64_t generation);

  absl::StatusOr<std::optional<pb::GenerationPlace>> PlaceOf(uint64_t generation) const;
  // Whether the disk has all its columns.
  absl::StatusOr<bool> IsOnDisk(uint64_t generation) const;
  // Adds to `batch` that those bytes on the disk may be evicted.
  void NoteCached(uint64_t generation, uint64_t bytes, WriteBatch& batch);
  // Until the first call of this, nothing that is fetched goes to the disk. Removes what came first, down to the limit.
  // It holds `catalog_mutex`, which orders changes to places, for one generation at a time.
  absl::Status Evict(uint64_t limit_bytes, std::mutex& catalog_mutex);
  // For the thread that evicts. Until its first call, cached_bytes leaves out those of earlier runs.
  absl::StatusOr<uint64_t> CountCached();
  uint64_t cached_bytes() const { return cached_bytes_; }

 private:
  absl::StatusOr<std::string> LoadFromBucket(uint64_t generation, uint64_t name, const absl::Status& on_disk,
                                             Fetched& fetched, bool keeps);
  absl::StatusOr<pb::Chunk> Fetch(uint64_t generation, pb::GenerationPlace place, uint64_t name);
  absl::Status Keep(uint64_t generation, const pb::Chunk& chunk);
  absl::Status EvictOne(const std::string& key, uint64_t bytes);

  Database& database_;
  Bucket* const bucket_;
  std::atomic<uint64_t> limit_bytes_ = 0;
  std::atomic<uint64_t> cached_bytes_ = 0;
  bool has_counted_ = false;

  // Readers of one generation share a slot, so that they fetch a chunk once.
  struct Slot {
    std::mutex mutex;
    Fetched fetched;
  };
  std::array<Slot, 16> slots_;

  // While the bucket is down, a query must not wait for a time-out for each of its parts.
  std::mutex failure_mutex_;
  absl::Status failure_;
  Nanos next_attempt_ = 0;
};

}  // namespace fleetprof
