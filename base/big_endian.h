// Numbers in RocksDB keys, which must sort as the numbers do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fleetprof {

inline std::string BigEndian(uint64_t value, size_t bytes = 8) {
  std::string text(bytes, '\0');
  for (size_t i = bytes; i-- > 0; value >>= 8) text[i] = static_cast<char>(value);
  return text;
}

inline uint64_t FromBigEndian(std::string_view text) {
  uint64_t value = 0;
  for (const char byte : text) value = (value << 8) | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace fleetprof
