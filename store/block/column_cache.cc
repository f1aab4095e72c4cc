#include "store/block/column_cache.h"

#include <rocksdb/cache.h>

#include <array>

namespace fleetprof {
namespace {

class PackedKey {
 public:
  explicit PackedKey(const ColumnCache::Key& key) {
    const auto [generation, block, column, patch] = key;
    words_ = {generation, (uint64_t{block} << 32) | column, patch};
  }
  rocksdb::Slice slice() const { return {reinterpret_cast<const char*>(words_.data()), sizeof(words_)}; }

 private:
  std::array<uint64_t, 3> words_;
};

}  // namespace

// One shard, so that a column may take up all of it.
ColumnCache::ColumnCache(size_t capacity_bytes)
    : capacity_bytes_(capacity_bytes),
      cache_(rocksdb::NewLRUCache(capacity_bytes, /*num_shard_bits=*/0, /*strict_capacity_limit=*/false,
                                  /*high_pri_pool_ratio=*/0)) {}

ColumnPtr ColumnCache::Find(const Key& key) {
  rocksdb::Cache::Handle* const found = cache_->Lookup(PackedKey(key).slice());
  if (found == nullptr) return nullptr;
  ColumnPtr column = *static_cast<ColumnPtr*>(cache_->Value(found));
  cache_->Release(found);
  return column;
}

ColumnPtr ColumnCache::Insert(const Key& key, ColumnPtr column) {
  const auto release = [](const rocksdb::Slice& /*key*/, void* value) { delete static_cast<ColumnPtr*>(value); };
  cache_->Insert(PackedKey(key).slice(), new ColumnPtr(column), column->memory_bytes(), release).PermitUncheckedError();
  return column;
}

void ColumnCache::Lend(size_t bytes) {
  if (lent_bytes_.exchange(bytes) != bytes) cache_->SetCapacity(capacity_bytes_ - std::min(bytes, capacity_bytes_));
}

}  // namespace fleetprof
