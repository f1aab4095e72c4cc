#include "ingest/symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "proto/profile_names.h"

namespace fleetprof {

void SymbolTable::Add(uint64_t start, uint64_t size, std::string_view name) {
  if (size == 0 || name.empty()) return;
  entries_.push_back(
      {start, static_cast<uint32_t>(std::min<uint64_t>(size, UINT32_MAX)), static_cast<uint32_t>(names_.size())});
  names_ += name.substr(0, kMaxProfileTextBytes);
  names_ += '\0';
}

void SymbolTable::Finish(Prefer prefer) {
  // Of malloc and __libc_malloc, people know the first.
  const auto rank = [&](const Entry& entry) {
    const std::string_view name = NameOf(entry);
    return std::tuple(name.find_first_not_of('_'), name.size(), name);
  };
  std::ranges::sort(entries_, [&](const Entry& a, const Entry& b) {
    if (a.start != b.start) return a.start < b.start;
    return prefer == Prefer::kLastAdded ? a.name > b.name : rank(a) < rank(b);
  });
  size_t kept = 0;
  for (const Entry entry : entries_) {
    Entry* const last = kept == 0 ? nullptr : &entries_[kept - 1];
    const uint64_t claimed = last == nullptr ? 0 : (prefer == Prefer::kLastAdded ? last->size : 1);
    if (last == nullptr || entry.start - last->start >= claimed) {
      entries_[kept++] = entry;
    } else if (prefer == Prefer::kLastAdded && entry.name > last->name) {
      *last = entry;
    }
  }
  entries_.resize(kept);
  entries_.shrink_to_fit();
  names_.shrink_to_fit();
}

std::optional<SymbolTable::Function> SymbolTable::Find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin()) return std::nullopt;
  const Entry& entry = *std::prev(after);
  if (address - entry.start >= entry.size) return std::nullopt;
  return Function{entry.start, NameOf(entry)};
}

}  // namespace fleetprof
