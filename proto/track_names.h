// Tracks whose meaning the query service knows, whichever plugin fills them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace fleetprof::tracks {

inline constexpr std::string_view kGpuMemory = "gpu.memory.used";            // by gpu
inline constexpr std::string_view kGpuProcessMemory = "gpu.memory.process";  // by gpu and process
inline constexpr std::string_view kGpuWindowMemory = "gpu.memory.window";    // by window
inline constexpr std::string_view kGpuUtilisation = "gpu.utilisation";
inline constexpr std::string_view kGpuProcessUtilisation = "gpu.utilisation.process";
inline constexpr std::string_view kGpuCapacity = "gpu.memory.capacity";
inline constexpr std::string_view kGpuReserved = "gpu.memory.reserved";
inline constexpr std::string_view kGpuRegionMemory = "gpu.memory.region.used";
inline constexpr std::string_view kGpuRegionCapacity = "gpu.memory.region.capacity";
inline constexpr std::string_view kGpuUp = "gpu.up";
inline constexpr std::string_view kGpuTemperature = "gpu.temperature";
inline constexpr std::string_view kGpuPower = "gpu.power";
inline constexpr std::string_view kGpuPowerLimit = "gpu.power.limit";
inline constexpr std::string_view kGpuClock = "gpu.clock";
inline constexpr std::string_view kGpuMemoryClock = "gpu.memory.clock";
inline constexpr std::string_view kGpuThrottled = "gpu.throttled";
inline constexpr std::string_view kGpuEccErrors = "gpu.ecc.errors";
inline constexpr std::string_view kUnreadableProcesses = "process.unreadable";
inline constexpr std::string_view kCpuLoad = "cpu.load.total";
inline constexpr std::string_view kProcessCpu = "process.cpu.usage";
// SmartPerf's names, with its spelling.
inline constexpr std::string_view kProcessMemory = "mem.rss";
inline constexpr std::string_view kGpuMemoryLimit = "sys.mem.gpu.limit";
inline constexpr std::string_view kMemoryTotal = "sys.mem.total";
inline constexpr std::string_view kMemoryFree = "sys.mem.free";
inline constexpr std::string_view kMemoryAvailable = "sys.mem.avaiable";

inline constexpr std::string_view kGpuLabel = "gpu";
inline constexpr std::string_view kWindowLabel = "window";
// Given on read to the tracks of a process.
inline constexpr std::string_view kPidLabel = "pid";
inline constexpr std::string_view kProcessLabel = "process";
// Where an agent has said so. `started` is in seconds since `boot`.
inline constexpr std::string_view kStartedLabel = "started";
inline constexpr std::string_view kBootLabel = "boot";
inline constexpr std::string_view kProgramLabel = "program";
inline constexpr std::string_view kUnitLabel = "unit";
// What an agent says of a process, which stays itself when these change; and their columns in the table process.
struct ProcessAttribute {
  std::string_view label;
  const char* column;
};
inline constexpr auto kProcessAttributes = std::to_array<ProcessAttribute>({{"container", "container"},
                                                                            {"pod", "pod"},
                                                                            {kProgramLabel, "agent_program"},
                                                                            {kUnitLabel, "agent_unit"},
                                                                            {"user", "agent_user"}});
// In that order. Empty for none.
using ProcessAttributes = std::array<std::string_view, kProcessAttributes.size()>;
// Otherwise, from the second process that has a pid in one session: "2", "3" and so on.
inline constexpr std::string_view kPidUseLabel = "pid_use";

// Of the tracks that applications name themselves.
inline constexpr std::string_view kApplicationFamily = "gpu_counter";

inline constexpr std::string_view kBytes = "bytes";
inline constexpr std::string_view kKibibytes = "KiB";
inline constexpr std::string_view kPercent = "percent";
inline constexpr std::string_view kCount = "count";
inline constexpr std::string_view kFlag = "flag";
inline constexpr std::string_view kCelsius = "celsius";
inline constexpr std::string_view kWatts = "watts";
inline constexpr std::string_view kHertz = "Hz";

// Such values of several GPUs or cores have a mean, and no sum.
constexpr bool IsLevel(std::string_view unit) {
  return unit == kPercent || unit == kCelsius || unit == kHertz || unit == "kHz";
}

// 8 PiB. More, or less than nothing, is a failed reading such as an unsigned -2; and sums of sizes cannot overflow.
constexpr bool IsPossibleSize(int64_t size) { return size >= 0 && size <= int64_t{1} << 53; }

// A track whose latest value is kept for each device.
struct Gauge {
  std::string_view track;
  std::string_view unit;
};

inline constexpr auto kGauges = std::to_array<Gauge>({
    {kGpuMemory, kBytes},
    {kGpuProcessMemory, kBytes},
    {kGpuMemoryLimit, kBytes},
    {kGpuUtilisation, kPercent},
    {kGpuProcessUtilisation, kPercent},
    {kGpuCapacity, kBytes},
    {kGpuRegionMemory, kBytes},
    {kGpuRegionCapacity, kBytes},
    {kGpuUp, kFlag},
    {kGpuTemperature, kCelsius},
    {kGpuPower, kWatts},
    {kGpuPowerLimit, kWatts},
    {kGpuClock, kHertz},
    {kGpuMemoryClock, kHertz},
    {kGpuThrottled, kFlag},
    {kGpuEccErrors, kCount},
    {kUnreadableProcesses, kCount},
    {kCpuLoad, kPercent},
    {kMemoryTotal, kKibibytes},
    {kMemoryFree, kKibibytes},
    {kMemoryAvailable, kKibibytes},
    {kGpuReserved, kBytes},
    {kProcessCpu, kPercent},
    {kProcessMemory, kKibibytes},
});

// Every process has these, so a fleet has far more of them than a scrape can hold.
constexpr bool IsOfEveryProcess(std::string_view track) { return track == kProcessCpu || track == kProcessMemory; }

inline const Gauge* FindGauge(std::string_view track, std::string_view unit) {
  const auto* found = std::find_if(kGauges.begin(), kGauges.end(),
                                   [&](const Gauge& gauge) { return gauge.track == track && gauge.unit == unit; });
  return found == kGauges.end() ? nullptr : found;
}

}  // namespace fleetprof::tracks
