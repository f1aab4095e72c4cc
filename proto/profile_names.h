// The names and constants that go with profile.proto and log.proto.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fleetprof {

inline constexpr std::string_view kProfilePlugin = "fleetprof.profile";
inline constexpr std::string_view kLogPlugin = "fleetprof.log";

// Values are whole numbers, so weights with fractions are kept in this unit.
inline constexpr std::string_view kMillionths = "millionths";
inline constexpr int64_t kMillion = 1'000'000;

// The setting that names the type to show unless another is asked for.
inline constexpr std::string_view kDefaultTypeSetting = "default_sample_type";

// The outermost frame of a stack that does not reach its thread's entry.
inline constexpr std::string_view kIncompleteFrame = "[incomplete]";
inline constexpr std::string_view kOffCpuType = "off_cpu";
// A stack of this type has what it allocated less what was freed of it, so only those that gained are shown.
inline constexpr std::string_view kTensorGrowthType = "tensor_growth";
// A program that reports these again and again tells each time all that there is, so they must not be added up.
inline constexpr std::array<std::string_view, 4> kSnapshotTypes = {"inuse_space", "inuse_objects", "goroutine",
                                                                   "goroutines"};

// A message that exceeds one of these is malformed.
inline constexpr size_t kMaxStackFrames = 1024;
inline constexpr size_t kMaxProfileValueTypes = 64;
inline constexpr size_t kMaxProfileTextBytes = 4096;
// In one scope. Further ones stay undefined.
inline constexpr size_t kMaxProfileIds = 250'000;

// Of one type's values in a session, added up without their signs: two years in nanoseconds. So sums over many
// sessions cannot overflow.
inline constexpr int64_t kMaxProfileTotal = int64_t{1} << 56;

}  // namespace fleetprof
