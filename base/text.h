// Text from devices is arbitrary bytes. These make it safe where a format demands more.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace fleetprof {

inline bool IsAscii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

// As ==, but without a call for names of 4 to 32 bytes, which decoders compare for nearly every event.
[[gnu::always_inline]] inline bool SameText(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto ends_agree = [&](size_t bytes) __attribute__((always_inline)) {
    return std::memcmp(a.data(), b.data(), bytes) == 0 &&
           std::memcmp(a.data() + size - bytes, b.data() + size - bytes, bytes) == 0;
  };
  if (size - 8 <= 8) return ends_agree(8);
  if (size - 16 <= 16) return ends_agree(16);
  return size - 4 <= 4 ? ends_agree(4) : a == b;
}

// Replaces each sequence that is not valid UTF-8 by U+FFFD.
std::string ValidUtf8(std::string_view text);

// As ValidUtf8, and spells control characters as escapes, so that the text cannot steer a terminal.
std::string Printable(std::string_view text);

// At most that many bytes of it, without splitting a character.
std::string_view CutText(std::string_view text, size_t max_bytes);

std::string Hex(std::string_view bytes);
std::string RandomHex(size_t digits);

std::string_view Trim(std::string_view text);
// Takes what stands before the first separator off the front, and the separator with it.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() == text.size() ? head.size() : head.size() + 1);
  return head;
}

// The whole text as a decimal number, or nothing.
std::optional<int64_t> ParseInt(std::string_view text);

// "1 disk", "2 disks".
std::string Counted(size_t count, std::string_view noun);
// "1.5 MB".
std::string FormatBytes(uint64_t bytes);

}  // namespace fleetprof
