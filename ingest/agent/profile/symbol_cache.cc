#include "ingest/agent/profile/symbol_cache.h"

#include <algorithm>

namespace fleetprof::agent {
namespace {

// For this long after its last use, an entry keeps its room. One that had none tries again as often.
constexpr Nanos kSymbolsInUse = 30 * kSecond;
constexpr size_t kMaxCachedFiles = 2048;

}  // namespace

const FileSymbols* SymbolCache::Find(uint64_t key, Nanos now) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.used = now;
  return &found->second.symbols;
}

const FileSymbols& SymbolCache::Load(uint64_t key, const RegularFile& file, Nanos now,
                                     const std::function<FileSymbols(size_t)>& read) {
  const std::pair version(int64_t{file.status.st_size},
                          FromTimespec(file.status.st_mtim.tv_sec, file.status.st_mtim.tv_nsec));
  if (const auto found = entries_.find(key); found != entries_.end()) {
    const Entry& known = found->second;
    if (known.version == version && (!known.symbols.is_partial || now - known.loaded < kSymbolsInUse))
      return *Find(key, now);
    Erase(key);
  }
  size_t room = max_bytes_;
  for (const auto& [unused, entry] : entries_) {
    if (now - entry.used < kSymbolsInUse) room -= std::min(room, entry.bytes());
  }
  Entry added{read(room), version, now, now};
  while (!entries_.empty()) {
    const auto oldest = std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.used; });
    const bool needs_room = bytes_ + added.bytes() > max_bytes_ && now - oldest->second.used >= kSymbolsInUse;
    if (!needs_room && entries_.size() < kMaxCachedFiles) break;
    Erase(oldest->first);
  }
  bytes_ += added.bytes();
  return entries_.emplace(key, std::move(added)).first->second.symbols;
}

void SymbolCache::Erase(uint64_t key) {
  bytes_ -= entries_.at(key).bytes();
  entries_.erase(key);
}

size_t SymbolCache::partial_files() const {
  return std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.symbols.is_partial; });
}

}  // namespace fleetprof::agent
