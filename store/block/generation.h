#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "store/block/block_reader.h"
#include "store/block/write_queue.h"
#include "store/catalog/database.h"
#include "store/codec/duration_codec.h"

namespace fleetprof {

class ColumnLoader;

// The blocks of one copy of a part. Its writer and its readers share it, so that a discarded copy leaves the disk only
// after the last query that reads it. Thread-safe. The four references must outlive it.
class Generation final : public BlockDecoder, public std::enable_shared_from_this<Generation> {
 public:
  Generation(uint64_t id, Database& database, ColumnLoader& columns, ColumnCache& cache, WriteQueue& queue)
      : BlockDecoder(id, cache), database_(database), columns_(columns), queue_(queue) {}
  ~Generation() override;

  uint64_t stored_bytes() const { return stored_bytes_; }

  // A column of durations, and those that predict it.
  struct Durations {
    size_t column = 0;
    DurationBasis basis;
  };
  // Stores the rows in the background. The result can be read at once; a failure shows in status().
  BlockRef Write(RowBlock rows, std::optional<Durations> durations = std::nullopt);
  // Makes the rows readable for as long as `snapshot` lives, without storing them.
  BlockRef Lend(RowBlock rows, PartLayout& snapshot);
  // The first failure of a write.
  absl::Status status() const;
  absl::Status AwaitWrites() const;

  void Discard() { discarded_ = true; }
  // For one that has stored nothing but through Write.
  void Abandon() { is_own_work_ = discarded_ = true; }
  // Deletes whatever a generation has stored.
  static absl::Status Erase(Database& database, uint64_t id, bool has_columns = true);

 private:
  BlockRef Describe(const std::shared_ptr<const RowBlock>& rows);
  absl::Status Store(uint32_t block, const RowBlock& rows, const std::optional<Durations>& durations);
  absl::StatusOr<std::string> Load(uint32_t block, size_t column) const override;

  Database& database_;
  ColumnLoader& columns_;
  WriteQueue& queue_;
  std::atomic<uint32_t> next_block_ = 1;
  std::atomic<uint64_t> stored_bytes_ = 0;
  std::atomic<bool> discarded_ = false;
  std::atomic<bool> is_own_work_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable written_;
  size_t pending_ = 0;
  absl::Status status_;
};

}  // namespace fleetprof
