#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "parse/plugins/nativehook/message.h"

namespace fleetprof::nativehook {

// For offline mode, in which the device sends raw addresses, its mappings and its ELF symbol tables.
class Symboliser {
 public:
  struct Place {
    uint32_t file_id = 0;
    // In the file's own addresses.
    uint64_t address = 0;
    // Demangled; empty if no function covers the address.
    std::string function;
    uint64_t function_start = 0;
  };

  // Whether another file was mapped at its start.
  bool Remaps(const Definition& mapping) const {
    const auto found = mappings_.find({mapping.pid, mapping.numbers[0]});
    return found != mappings_.end() && found->second.file_id != mapping.id;
  }
  void AddMapping(const Definition& mapping);
  void AddSymbols(const Definition& table);
  // Nothing if no mapping covers it.
  std::optional<Place> Find(int32_t pid, uint64_t ip) const;

  size_t memory_bytes() const { return bytes_; }

 private:
  struct Mapping {
    uint64_t end = 0;
    uint64_t offset = 0;
    uint32_t file_id = 0;
  };
  struct Function {
    uint64_t start = 0;
    uint64_t size = 0;
    uint32_t name = 0;
  };
  struct File {
    // Turns an offset in the file into one of its addresses.
    uint64_t bias = 0;
    std::string strings;
    std::vector<Function> functions;
  };

  // Both by pid first, which is 0 where the device traces one process.
  std::map<std::pair<int32_t, uint64_t>, Mapping> mappings_;
  std::map<std::pair<int32_t, uint32_t>, File> files_;
  size_t bytes_ = 0;
};

}  // namespace fleetprof::nativehook
