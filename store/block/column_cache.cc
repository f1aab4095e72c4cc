#include "store/block/column_cache.h"

namespace fleetprof {
namespace {

// The list node, the index slot and the shared pointer's counts.
constexpr size_t kEntryBytes = 128;

}  // namespace

ColumnPtr ColumnCache::Find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->second;
}

ColumnPtr ColumnCache::Insert(const Key& key, ColumnData column) {
  auto shared = std::make_shared<const ColumnData>(std::move(column));
  const std::lock_guard lock(mutex_);
  if (index_.contains(key)) return shared;
  index_[key] = newest_first_.emplace(newest_first_.begin(), key, shared);
  bytes_ += shared->memory_bytes() + kEntryBytes;
  Evict();
  return shared;
}

void ColumnCache::Lend(size_t bytes) {
  if (lent_bytes_.exchange(bytes) >= bytes) return;
  const std::lock_guard lock(mutex_);
  Evict();
}

void ColumnCache::Evict() {
  while (bytes_ + lent_bytes_ > capacity_bytes_ && newest_first_.size() > 1) {
    bytes_ -= newest_first_.back().second->memory_bytes() + kEntryBytes;
    index_.erase(newest_first_.back().first);
    newest_first_.pop_back();
  }
}

}  // namespace fleetprof
