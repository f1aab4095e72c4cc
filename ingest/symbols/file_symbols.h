// Reads names from the files that have them. None is trusted: what cannot be read gives no names.
#pragma once

#include <functional>

#include "ingest/machine/regular_file.h"
#include "ingest/symbols/symbol_table.h"

namespace fleetprof {

struct FileSymbols {
  struct Segment {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t address = 0;
  };

  // In hex; empty if it has none.
  std::string build_id;
  // Those with code. Only an ELF file has any.
  std::vector<Segment> segments;
  SymbolTable table;
  // Whether names were left out for want of room.
  bool is_partial = false;

  // The address that the symbols use for that place in the file, or else the offset itself.
  uint64_t AddressOf(uint64_t offset) const {
    for (const Segment& segment : segments) {
      if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
    }
    return offset;
  }
};

// Takes the full symbol table, or else that of the first debug file of the same build, or else the exported symbols.
using FindDebugFiles = std::function<std::vector<RegularFile>(const std::string& build_id)>;
FileSymbols ReadElfSymbols(const RegularFile& file, const FindDebugFiles& find_debug_files, size_t max_bytes);

// A JIT's perf-PID.map. Of one that is too large, its last lines.
FileSymbols ReadPerfMap(const RegularFile& file, size_t max_bytes);

// Its table is empty where the kernel hides its addresses.
FileSymbols ReadKernelSymbols();

// From a run of ELF notes.
std::string BuildIdOfNotes(std::string_view notes);

}  // namespace fleetprof
