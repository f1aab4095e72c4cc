#include "ingest/agent/profile/python/line_table.h"

#include <algorithm>

namespace fleetprof::agent {
namespace {

// Pairs of a step in bytes and one in lines. In 3.9 the line's step follows the bytes, and in 3.10 it leads them.
int64_t LineInPairs(std::string_view table, bool leads, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  int64_t line = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto step = static_cast<int8_t>(table[i + 1]);
    offset -= static_cast<uint8_t>(table[i]);
    if (leads ? step != kNoLine : offset >= 0) line += step;
    if (offset < 0) break;
  }
  return line;
}

// Six bits a byte, the lowest first; and of the whole, the lowest bit is the sign.
int64_t SignedNumberAt(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 5); ++i) {
    number |= uint64_t{static_cast<uint8_t>(bytes[i]) & 63U} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return static_cast<int64_t>(number >> 1) * ((number & 1) != 0 ? -1 : 1);
}

// Only an entry's first byte has the high bit. It has the entry's kind, and for how many instructions it holds.
int64_t LineInLocations(std::string_view table, int64_t offset) {
  int64_t line = 0;
  for (size_t i = 0; i < table.size() && offset >= 0; ++i) {
    const auto first = static_cast<uint8_t>(table[i]);
    if (first < 128) continue;
    const int kind = (first >> 3) & 15;
    if (kind >= 10 && kind <= 12) line += kind - 10;
    if (kind == 13 || kind == 14) line += SignedNumberAt(table.substr(i + 1));
    offset -= 2 * int64_t{(first & 7) + 1};
  }
  return line;
}

}  // namespace

int PythonLineOf(int minor, std::string_view table, int first_line, int64_t offset) {
  const int64_t line =
      first_line + (minor >= 11 ? LineInLocations(table, offset) : LineInPairs(table, minor == 10, offset));
  return static_cast<int>(std::clamp<int64_t>(line, 0, INT32_MAX));
}

}  // namespace fleetprof::agent
