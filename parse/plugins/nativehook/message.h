// nativehook's payload. Text points into the segment.
#pragma once

#include <string_view>
#include <vector>

#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof::nativehook {

// Each has its own running total.
enum class Family : uint8_t { kHeap, kMmap, kVulkan, kGles, kOpenCl };

struct Frame {
  Cell ip = kNull;
  Cell offset = kNull;
  Cell symbol_offset = kNull;
  // Each is given as text, or by an id.
  std::string_view symbol;
  std::string_view file;
  uint32_t symbol_id = 0;
  uint32_t file_id = 0;

  // Runs below ReadWire, or on bytes that it has read before.
  static Frame Read(Wire wire);
};

// What must be applied in order of time.
struct Event {
  enum class Kind : uint8_t { kAllocation, kRelease, kTag, kStatistic };

  Nanos ts = 0;
  Kind kind = Kind::kAllocation;
  Family family = Family::kHeap;
  // The field of `body` that holds inline frames, or 0 if it has none.
  uint8_t frames_field = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  uint32_t thread_name_id = 0;
  uint32_t stack_id = 0;
  uint64_t address = 0;
  int64_t size = 0;
  std::string_view tag;
  std::string_view body;
};

// Gives an id a meaning. `body` is the definition's message.
struct Definition {
  // Numbered as on the wire.
  enum class Kind : uint8_t { kFile = 8, kSymbol, kThreadName, kMapping, kSymbolTable, kFrame, kStack };

  Kind kind = Kind::kFile;
  int32_t pid = 0;
  uint32_t id = 0;
  // A name, or a symbol table's strings.
  std::string_view text;
  Frame frame;
  // A stack's frame ids or addresses; a mapping's start, end and offset; a symbol table's address, offset and entry
  // size.
  std::vector<uint64_t> numbers;
  bool numbers_are_addresses = false;
  std::string_view elf_symbols;
  // How many of its message's events came before it.
  size_t position = 0;
};

struct Message : Decoded {
  // From a config.
  Clock clock = Clock::kReal;
  Nanos statistics_interval = 0;

  std::vector<Definition> definitions;
  // In the order of the stream.
  std::vector<Event> events;
  int64_t unsupported_events = 0;

  void Read();
};

// Type, apply count, release count, apply size and release size.
std::array<int64_t, 5> StatisticOf(const Event& event);

}  // namespace fleetprof::nativehook
