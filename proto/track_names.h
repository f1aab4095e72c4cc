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

// 8 PiB. More, or less than nothing, is a failed reading such as an unsigned -2; and sums of sizes cannot overflow.
constexpr bool IsPossibleSize(int64_t size) { return size >= 0 && size <= int64_t{1} << 53; }

// A track whose latest value is kept for each device, and the Prometheus gauge that shows it in base units.
struct Gauge {
  std::string_view track;
  std::string_view unit;
  std::string_view metric;
  std::string_view help;
};

// Stored parts know these by their places, so add new ones at the end.
inline constexpr auto kGauges = std::to_array<Gauge>({
    {kGpuMemory, kBytes, "fleetprof_gpu_memory_used_bytes", "Memory in use on a GPU."},
    {kGpuProcessMemory, kBytes, "fleetprof_gpu_process_memory_bytes", "GPU memory that a process holds."},
    {kGpuMemoryLimit, kBytes, "fleetprof_gpu_memory_limit_bytes", "The render service's GPU memory limit."},
    {kGpuUtilisation, kPercent, "fleetprof_gpu_utilisation_ratio", "GPU load, from 0 to 1."},
    {kGpuProcessUtilisation, kPercent, "fleetprof_gpu_process_utilisation_ratio", "A process's GPU load, from 0 to 1."},
    {kGpuCapacity, kBytes, "fleetprof_gpu_memory_capacity_bytes", "Memory that a GPU has."},
    {kGpuRegionMemory, kBytes, "fleetprof_gpu_region_used_bytes", "Memory in use in a MIG instance or other pool."},
    {kGpuRegionCapacity, kBytes, "fleetprof_gpu_region_capacity_bytes", "The size of a MIG instance or other pool."},
    {kGpuUp, kFlag, "fleetprof_gpu_up", "0 if a GPU is lost, or its driver has stopped answering."},
    {kGpuTemperature, kCelsius, "fleetprof_gpu_temperature_celsius", "A GPU's temperature."},
    {kGpuPower, kWatts, "fleetprof_gpu_power_watts", "Power that a GPU draws."},
    {kGpuPowerLimit, kWatts, "fleetprof_gpu_power_limit_watts", "Power that a GPU may draw."},
    {kGpuClock, kHertz, "fleetprof_gpu_clock_hertz", "A GPU's core clock."},
    {kGpuMemoryClock, kHertz, "fleetprof_gpu_memory_clock_hertz", "A GPU's memory clock."},
    {kGpuThrottled, kFlag, "fleetprof_gpu_throttled", "1 while a GPU's clocks are held down for this reason."},
    {kGpuEccErrors, kCount, "fleetprof_gpu_ecc_errors", "Memory errors since the GPU's driver was loaded."},
    {kUnreadableProcesses, kCount, "fleetprof_unreadable_processes", "Processes that an agent may not read in full."},
    {kCpuLoad, kPercent, "fleetprof_cpu_utilisation_ratio", "CPU load over all cores, from 0 to 1."},
    {kMemoryTotal, kKibibytes, "fleetprof_memory_total_bytes", "Memory that a device has."},
    {kMemoryFree, kKibibytes, "fleetprof_memory_free_bytes", "Memory that a device does not use."},
    {kMemoryAvailable, kKibibytes, "fleetprof_memory_available_bytes", "Memory that a device could give to new work."},
    {kGpuReserved, kBytes, "fleetprof_gpu_memory_reserved_bytes",
     "The part of a GPU's capacity that no work can have."},
    {kProcessCpu, kPercent, "fleetprof_process_cpu_utilisation_ratio", "A process's share of all cores, from 0 to 1."},
    {kProcessMemory, kKibibytes, "fleetprof_process_resident_memory_bytes", "Memory that a process has resident."},
});

// Every process has these, so a fleet has far more of them than a scrape can hold.
constexpr bool IsOfEveryProcess(std::string_view track) { return track == kProcessCpu || track == kProcessMemory; }

inline const Gauge* FindGauge(std::string_view track, std::string_view unit) {
  const auto* found = std::find_if(kGauges.begin(), kGauges.end(),
                                   [&](const Gauge& gauge) { return gauge.track == track && gauge.unit == unit; });
  return found == kGauges.end() ? nullptr : found;
}

}  // namespace fleetprof::tracks
