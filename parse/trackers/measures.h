// SmartPerf's *_measure and *_filter tables are views of tracks. A track's family is its type in measure_filter.
#pragma once

#include <string_view>

#include "proto/timeline_names.h"
#include "store/schema/table.h"

namespace fleetprof {

namespace families {

inline constexpr std::string_view kProcess = kProcessFamily;
inline constexpr std::string_view kSystemMemory = kSystemMemoryFamily;
inline constexpr std::string_view kVirtualMemory = "sys_virtual_memory_filter";
// These have the label `cpu`.
inline constexpr std::string_view kCpu = "cpu_measure_filter";
inline constexpr std::string_view kClockRate = "clock_rate_filter";
inline constexpr std::string_view kClockEnable = "clock_enable_filter";
inline constexpr std::string_view kClockDisable = "clock_disable_filter";
inline constexpr std::string_view kClkRate = "clk_rate_filter";
inline constexpr std::string_view kClkEnable = "clk_enable_filter";
inline constexpr std::string_view kClkDisable = "clk_disable_filter";

}  // namespace families

void DeclareMeasureViews(Schema& schema);

}  // namespace fleetprof
