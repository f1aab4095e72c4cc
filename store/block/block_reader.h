#pragma once

#include <cstdint>
#include <string>

#include "base/status.h"
#include "store/block/column_cache.h"
#include "store/block/layout.h"

namespace fleetprof {

// Gives the columns of one copy of a part. The cache must outlive it.
class BlockReader {
 public:
  // No other copy that shares the cache may have that id.
  BlockReader(uint64_t id, ColumnCache& cache) : id_(id), cache_(cache) {}
  virtual ~BlockReader() = default;

  uint64_t id() const { return id_; }
  ColumnCache& cache() const { return cache_; }

  // A column that the block was written without reads as NULL.
  virtual absl::StatusOr<ColumnPtr> Read(const BlockRef& block, size_t column) const = 0;

 private:
  const uint64_t id_;
  ColumnCache& cache_;
};

// Decodes them, wherever they are stored.
class BlockDecoder : public BlockReader {
 public:
  using BlockReader::BlockReader;

  absl::StatusOr<ColumnPtr> Read(const BlockRef& block, size_t column) const final {
    return Decode(block, column, /*is_sibling=*/false);
  }

 private:
  // As it is stored.
  virtual absl::StatusOr<std::string> Load(uint32_t block, size_t column) const = 0;

  absl::StatusOr<ColumnPtr> Decode(const BlockRef& block, size_t column, bool is_sibling) const;
};

}  // namespace fleetprof
