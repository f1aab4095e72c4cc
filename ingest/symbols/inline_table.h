#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

struct Elf;

namespace fleetprof {

// The functions that were inlined at each address. It keeps nothing else of the debug info.
class InlineTable {
 public:
  // Empty if the file has no DWARF, or they take more than `max_bytes`.
  static InlineTable Read(Elf* elf, size_t max_bytes);

  // Innermost first; mangled where the compiler says how. Valid as long as the table.
  std::vector<std::string_view> Find(uint64_t address) const;
  size_t bytes() const { return (entries_.size() * sizeof(Entry)) + names_.size(); }

 private:
  friend class InlineReader;

  struct Entry {
    uint64_t start = 0;
    uint32_t size = 0;
    uint32_t name = 0;
    // The place of the one that holds its start, plus 1; or 0. Until they are sorted, its depth.
    uint32_t outer = 0;
  };

  // By start, and the outer first.
  std::vector<Entry> entries_;
  // Each ends with a NUL.
  std::string names_;
};

}  // namespace fleetprof
