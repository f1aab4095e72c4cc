// The pieces that the codecs are built from: varints, and runs of bytes that zstd may have packed.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace fleetprof {

inline uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
inline int64_t UnZigZag(uint64_t value) { return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1))); }

inline void PutVarint(uint64_t value, std::string& out) {
  for (; value > 127; value >>= 7) out.push_back(static_cast<char>(value | 128));
  out.push_back(static_cast<char>(value));
}

// Appends a length and then the bytes, compressed if that makes them smaller. The reader must know their size.
void PutPacked(std::string_view bytes, std::string& out);

// Reads what the Put functions wrote. After the first failure ok() is false, and results are meaningless but safe.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t Varint() {
    // Most have up to four bytes, and are read without a branch on their length.
    uint32_t word = UINT32_MAX;
    if (std::endian::native == std::endian::little && rest_.size() >= sizeof(word))
      std::memcpy(&word, rest_.data(), sizeof(word));
    const uint32_t ends = ~word & 0x80808080;
    if (ends == 0) return LongVarint();
    rest_.remove_prefix((std::countr_zero(ends) + 1) / 8);
    word &= ends ^ (ends - 1);
    return (word & 0x7F) | ((word >> 1) & 0x3F80) | ((word >> 2) & 0x1FC000) | ((word >> 3) & 0xFE00000);
  }

  std::string_view Take(uint64_t size) {
    ok_ &= size <= rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // Leaves `size` bytes in `out`.
  void Packed(size_t size, std::string& out);

  void Fail() { ok_ = false; }
  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }

 private:
  uint64_t LongVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 127U} << shift;
      if (byte < 128) return value;
    }
    ok_ = false;
    return 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace fleetprof
