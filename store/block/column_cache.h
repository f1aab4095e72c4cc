#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <tuple>

#include "store/codec/column_data.h"

namespace fleetprof {

using ColumnPtr = std::shared_ptr<const ColumnData>;

// Decoded columns, shared by all queries; the least recently used leave first. Thread-safe.
class ColumnCache {
 public:
  // Generation, block, column, and the newest patch block applied (0 for none).
  using Key = std::tuple<uint64_t, uint32_t, uint32_t, uint32_t>;

  explicit ColumnCache(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  ColumnPtr Find(const Key& key);
  ColumnPtr Insert(const Key& key, ColumnData column);
  // Does without that much of its capacity, until the next call.
  void Lend(size_t bytes);

 private:
  using Entries = std::list<std::pair<Key, ColumnPtr>>;

  // Needs mutex_.
  void Evict();

  const size_t capacity_bytes_;
  std::atomic<size_t> lent_bytes_ = 0;
  std::mutex mutex_;
  size_t bytes_ = 0;
  Entries newest_first_;
  absl::flat_hash_map<Key, Entries::iterator> index_;
};

}  // namespace fleetprof
