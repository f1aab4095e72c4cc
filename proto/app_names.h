// The names and constants that go with app.proto.
#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof {

inline constexpr std::string_view kAppPlugin = "fleetprof.app";
inline constexpr std::string_view kAscendPlugin = "fleetprof.ascend";

// The two binary streams; all others are lines of text.
inline constexpr std::string_view kHwtsTag = "hwts";
inline constexpr std::string_view kStepTraceTag = "training_trace";

// 0 for text.
constexpr size_t AscendRecordBytes(std::string_view tag) {
  return tag == kHwtsTag ? 64 : (tag == kStepTraceTag ? 20 : 0);
}

// A longer line is stored in pieces, and not decoded.
inline constexpr size_t kMaxDescriptorLineBytes = size_t{1} << 20;

}  // namespace fleetprof
