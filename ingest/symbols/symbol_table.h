#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetprof {

// Functions by address. Add them, call Finish, then look them up.
class SymbolTable {
 public:
  struct Function {
    uint64_t start = 0;
    // Valid as long as the table.
    std::string_view name;
  };
  // Which of those that claim one address stays.
  enum class Prefer : uint8_t { kPlainestName, kLastAdded };

  // Leaves out one without a size or a name.
  void Add(uint64_t start, uint64_t size, std::string_view name);
  void Finish(Prefer prefer);

  std::optional<Function> Find(uint64_t address) const;
  bool empty() const { return entries_.empty(); }
  size_t bytes() const { return (entries_.size() * sizeof(Entry)) + names_.size(); }

 private:
  struct Entry {
    uint64_t start;
    uint32_t size;
    uint32_t name;
  };

  std::string_view NameOf(const Entry& entry) const { return names_.c_str() + entry.name; }

  std::vector<Entry> entries_;
  // Each ends with a NUL.
  std::string names_;
};

}  // namespace fleetprof
