#include "ingest/symbols/inline_table.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <memory>

#include "proto/profile_names.h"

namespace fleetprof {

class InlineReader {
 public:
  explicit InlineReader(size_t max_bytes) : max_bytes_(max_bytes) {}

  InlineTable Read(Dwarf* dwarf) {
    size_t header_bytes = 0;
    for (Dwarf_Off unit = 0, next = 0; dwarf_nextcu(dwarf, unit, &next, &header_bytes, nullptr, nullptr, nullptr) == 0;
         unit = next) {
      if (Dwarf_Die root{}; dwarf_offdie(dwarf, unit + header_bytes, &root) != nullptr) AddChildren(root, 0);
    }
    if (table_.bytes() > max_bytes_) return {};
    std::vector<InlineTable::Entry>& entries = table_.entries_;
    std::ranges::sort(entries, {}, [](const InlineTable::Entry& entry) { return std::pair(entry.start, entry.outer); });
    for (size_t i = 0; i < entries.size(); ++i) {
      size_t outer = i;
      while (outer != 0 && entries[i].start - entries[outer - 1].start >= entries[outer - 1].size)
        outer = entries[outer - 1].outer;
      entries[i].outer = outer;
    }
    entries.shrink_to_fit();
    return std::move(table_);
  }

 private:
  static constexpr uint32_t kMaxDepth = 200;

  void AddChildren(Dwarf_Die& parent, uint32_t depth) {
    Dwarf_Die child{};
    if (depth == kMaxDepth || dwarf_child(&parent, &child) != 0) return;
    do {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_inlined_subroutine) Add(child, depth);
      // Types hold no code, but for Rust's methods.
      if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
          tag == DW_TAG_namespace || tag == DW_TAG_structure_type)
        AddChildren(child, depth + 1);
    } while (table_.bytes() <= max_bytes_ && dwarf_siblingof(&child, &child) == 0);
  }

  void Add(Dwarf_Die& call, uint32_t depth) {
    Dwarf_Attribute attribute{};
    const char* name = dwarf_formstring(dwarf_attr_integrate(&call, DW_AT_linkage_name, &attribute));
    if (name == nullptr) name = dwarf_diename(&call);
    if (name == nullptr) return;
    const auto [place, is_new] = places_.try_emplace(name, table_.names_.size());
    if (is_new) table_.names_.append(place->first.substr(0, kMaxProfileTextBytes)).push_back('\0');
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0;
         table_.bytes() <= max_bytes_ && (next = dwarf_ranges(&call, next, &base, &start, &end)) > 0;) {
      if (start < end) table_.entries_.push_back({start, static_cast<uint32_t>(end - start), place->second, depth});
    }
  }

  const size_t max_bytes_;
  InlineTable table_;
  absl::flat_hash_map<std::string_view, uint32_t> places_;
};

InlineTable InlineTable::Read(Elf* elf, size_t max_bytes) {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), &dwarf_end);
  return dwarf ? InlineReader(max_bytes).Read(dwarf.get()) : InlineTable();
}

std::vector<std::string_view> InlineTable::Find(uint64_t address) const {
  std::vector<std::string_view> names;
  size_t place = std::ranges::upper_bound(entries_, address, {}, &Entry::start) - entries_.begin();
  for (; place != 0 && names.size() < kMaxStackFrames; place = entries_[place - 1].outer) {
    const Entry& entry = entries_[place - 1];
    if (address - entry.start < entry.size) names.emplace_back(names_.c_str() + entry.name);
  }
  return names;
}

}  // namespace fleetprof
