#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "proto/record.pb.h"

namespace fleetprof {

// The bytes must be there. Captures are little-endian, as are all machines that we build for.
template <typename Number>
Number LoadNumber(std::string_view bytes, size_t at) {
  Number number{};
  std::memcpy(&number, bytes.data() + at, sizeof(number));
  return number;
}

template <typename Number>
void StoreNumber(Number number, std::string& bytes, size_t at) {
  std::memcpy(bytes.data() + at, &number, sizeof(number));
}

// What starts each section of an .htrace file. Its segment count and digest are not read: devices get both wrong.
struct SectionHeader {
  static constexpr size_t kSize = 1024;
  static constexpr std::string_view kMagic = "OHOSPROF";
  static constexpr uint32_t kSegments = 0;
  static constexpr uint32_t kPerfData = 1;

  // With the header. In a section of segments it may be stale, so there it only shows that a file was cut.
  uint64_t length = 0;
  uint32_t type = kSegments;
  pb::ClockSnapshot clocks;
  // Of a raw section.
  std::string plugin;
  // Set when the writer stops; never by OpenHarmony 3.2 and older.
  uint64_t duration = 0;

  // Ours, in bytes that devices leave 0: a piece of a SessionHeader with the capture's device and labels. Where that
  // does not fit, sections without a body come first, and have the earlier pieces.
  std::string origin;
  static constexpr size_t kOriginAt = 512;
  static constexpr std::string_view kOriginMagic = "fleetprof1";
  static constexpr size_t kMaxOriginBytes = kSize - kOriginAt - kOriginMagic.size() - sizeof(uint16_t);

  // Nothing unless `bytes` starts with a whole header.
  static std::optional<SectionHeader> Parse(std::string_view bytes) {
    if (bytes.size() < kSize || !bytes.starts_with(kMagic)) return std::nullopt;
    SectionHeader header{.length = LoadNumber<uint64_t>(bytes, 8), .type = LoadNumber<uint32_t>(bytes, 56)};
    header.clocks.set_boottime(LoadNumber<uint64_t>(bytes, 60));
    header.clocks.set_realtime(LoadNumber<uint64_t>(bytes, 68));
    header.clocks.set_realtime_coarse(LoadNumber<uint64_t>(bytes, 76));
    header.clocks.set_monotonic(LoadNumber<uint64_t>(bytes, 84));
    header.clocks.set_monotonic_coarse(LoadNumber<uint64_t>(bytes, 92));
    header.clocks.set_monotonic_raw(LoadNumber<uint64_t>(bytes, 100));
    const std::string_view name = bytes.substr(108, 128);
    header.plugin = name.substr(0, name.find('\0'));
    header.duration = LoadNumber<uint64_t>(bytes, 244);
    if (bytes.substr(kOriginAt).starts_with(kOriginMagic)) {
      const size_t size = LoadNumber<uint16_t>(bytes, kOriginAt + kOriginMagic.size());
      header.origin = bytes.substr(kSize - kMaxOriginBytes, std::min(size, kMaxOriginBytes));
    }
    return header;
  }

  // Of a section of segments. The digest stays 0, as devices leave it in split captures.
  std::string Serialise(uint32_t segments) const {
    std::string bytes(kMagic);
    bytes.resize(kSize);
    StoreNumber(length, bytes, 8);
    StoreNumber(uint32_t{0x00010000}, bytes, 16);
    StoreNumber(2 * segments, bytes, 20);  // Devices count each length and each body.
    StoreNumber(std::array{clocks.boottime(), clocks.realtime(), clocks.realtime_coarse(), clocks.monotonic(),
                           clocks.monotonic_coarse(), clocks.monotonic_raw()},
                bytes, 60);
    StoreNumber(duration, bytes, 244);
    if (origin.empty()) return bytes;
    kOriginMagic.copy(&bytes[kOriginAt], kOriginMagic.size());
    StoreNumber(static_cast<uint16_t>(origin.size()), bytes, kOriginAt + kOriginMagic.size());
    origin.copy(&bytes[kSize - kMaxOriginBytes], kMaxOriginBytes);
    return bytes;
  }
};

}  // namespace fleetprof
