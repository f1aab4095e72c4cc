// Reads names from the files that have them. None is trusted: what cannot be read gives no names.
#pragma once

#include <functional>
#include <map>

#include "ingest/machine/regular_file.h"
#include "ingest/symbols/call_frames.h"
#include "ingest/symbols/inline_table.h"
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
  // Of its first segment of any kind, rounded down as the loader does.
  uint64_t lowest_address = 0;
  SymbolTable table;
  InlineTable inlines;
  // Null if it has none, or they were not asked for.
  std::shared_ptr<const CallFrames> call_frames;
  // Whether names or call frames were left out for want of room.
  bool is_partial = false;

  size_t bytes() const {
    return table.bytes() + inlines.bytes() + (call_frames ? call_frames->bytes() : 0) +
           (segments.size() * sizeof(Segment));
  }

  // The address that the symbols use for that place in the file, or else the offset itself.
  uint64_t AddressOf(uint64_t offset) const {
    for (const Segment& segment : segments) {
      if (offset - segment.offset < segment.size) return offset - segment.offset + segment.address;
    }
    return offset;
  }
};

// What to read beside the names.
struct ElfExtras {
  bool call_frames = false;
  // Inlined functions are read from DWARF of up to this size, unpacked, all of which is in memory meanwhile.
  size_t max_dwarf_bytes = 0;
  // Whether libdw may open the file of shared DWARF that this one names.
  bool is_trusted = false;
};

// Takes the full symbol table, or else that of the first debug file of the same build, or else the exported symbols.
using FindDebugFiles = std::function<std::vector<RegularFile>(const std::string& build_id)>;
FileSymbols ReadElfSymbols(const RegularFile& file, const FindDebugFiles& find_debug_files, size_t max_bytes,
                           const ElfExtras& extras = {});

// Those of the named functions and variables that the file exports. Addresses count from where it is loaded.
struct ElfExport {
  uint64_t address = 0;
  uint64_t size = 0;
};
std::map<std::string_view, ElfExport> ReadElfExports(const RegularFile& file,
                                                     const std::vector<std::string_view>& names);

// A JIT's perf-PID.map. Of one that is too large, its last lines.
FileSymbols ReadPerfMap(const RegularFile& file, size_t max_bytes);

// Its table is empty where the kernel hides its addresses.
FileSymbols ReadKernelSymbols();

// From a run of ELF notes.
std::string BuildIdOfNotes(std::string_view notes);

}  // namespace fleetprof
