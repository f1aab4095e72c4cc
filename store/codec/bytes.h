// The pieces that the codecs are built from: varints, and runs of bytes that zstd may have packed.
#pragma once

#include <cstdint>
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

  // Leaves `size` bytes in `out`.
  void Packed(size_t size, std::string& out);

  void Fail() { ok_ = false; }
  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace fleetprof
