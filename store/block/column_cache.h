#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <tuple>

#include "store/codec/column_data.h"

namespace rocksdb {
class Cache;
}

namespace fleetprof {

using ColumnPtr = std::shared_ptr<const ColumnData>;

// Decoded columns, shared by all queries; the least recently used leave first. Thread-safe.
class ColumnCache {
 public:
  // Generation, block, column, and the newest patch block applied (0 for none).
  using Key = std::tuple<uint64_t, uint32_t, uint32_t, uint32_t>;

  explicit ColumnCache(size_t capacity_bytes);

  ColumnPtr Find(const Key& key);
  ColumnPtr Insert(const Key& key, ColumnPtr column);
  ColumnPtr Insert(const Key& key, ColumnData column) {
    return Insert(key, std::make_shared<const ColumnData>(std::move(column)));
  }
  // Does without that much of its capacity, until the next call.
  void Lend(size_t bytes);

 private:
  const size_t capacity_bytes_;
  std::atomic<size_t> lent_bytes_ = 0;
  const std::shared_ptr<rocksdb::Cache> cache_;
};

}  // namespace fleetprof
