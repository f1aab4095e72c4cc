// The names and constants that go with timeline.proto.
#pragma once

#include <cstddef>
#include <string_view>

namespace fleetprof {

inline constexpr std::string_view kTimelinePlugin = "fleetprof.timeline";

// The families of the tracks in process_measure and sys_mem_measure.
inline constexpr std::string_view kProcessFamily = "process_measure_filter";
inline constexpr std::string_view kSystemMemoryFamily = "sys_memory_filter";

inline constexpr size_t kMaxTimelineTracks = 500'000;

}  // namespace fleetprof
