// The names and constants that go with profile.proto and log.proto.
#pragma once

#include <cstddef>
#include <string_view>

namespace fleetprof {

inline constexpr std::string_view kProfilePlugin = "fleetprof.profile";
inline constexpr std::string_view kLogPlugin = "fleetprof.log";

// A message that exceeds one of these is malformed.
inline constexpr size_t kMaxStackFrames = 1024;
inline constexpr size_t kMaxProfileValueTypes = 64;
inline constexpr size_t kMaxProfileTextBytes = 4096;
// In one scope. Further ones stay undefined.
inline constexpr size_t kMaxProfileIds = 250'000;

}  // namespace fleetprof
