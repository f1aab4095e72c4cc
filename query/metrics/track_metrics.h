// The Prometheus gauges that show tracks, in base units.
#pragma once

#include "proto/track_names.h"

namespace fleetprof::tracks {

struct Metric {
  std::string_view track;
  std::string_view name;
  std::string_view help;
};

inline constexpr auto kMetrics = std::to_array<Metric>({
    {kGpuMemory, "fleetprof_gpu_memory_used_bytes", "Memory in use on a GPU."},
    {kGpuProcessMemory, "fleetprof_gpu_process_memory_bytes", "GPU memory that a process holds."},
    {kGpuMemoryLimit, "fleetprof_gpu_memory_limit_bytes", "The render service's GPU memory limit."},
    {kGpuUtilisation, "fleetprof_gpu_utilisation_ratio", "GPU load, from 0 to 1."},
    {kGpuProcessUtilisation, "fleetprof_gpu_process_utilisation_ratio", "A process's GPU load, from 0 to 1."},
    {kGpuCapacity, "fleetprof_gpu_memory_capacity_bytes", "Memory that a GPU has."},
    {kGpuRegionMemory, "fleetprof_gpu_region_used_bytes", "Memory in use in a MIG instance or other pool."},
    {kGpuRegionCapacity, "fleetprof_gpu_region_capacity_bytes", "The size of a MIG instance or other pool."},
    {kGpuUp, "fleetprof_gpu_up", "0 if a GPU is lost, or its driver has stopped answering."},
    {kGpuTemperature, "fleetprof_gpu_temperature_celsius", "A GPU's temperature."},
    {kGpuPower, "fleetprof_gpu_power_watts", "Power that a GPU draws."},
    {kGpuPowerLimit, "fleetprof_gpu_power_limit_watts", "Power that a GPU may draw."},
    {kGpuClock, "fleetprof_gpu_clock_hertz", "A GPU's core clock."},
    {kGpuMemoryClock, "fleetprof_gpu_memory_clock_hertz", "A GPU's memory clock."},
    {kGpuThrottled, "fleetprof_gpu_throttled", "1 while a GPU's clocks are held down for this reason."},
    {kGpuEccErrors, "fleetprof_gpu_ecc_errors", "Memory errors since the GPU's driver was loaded."},
    {kUnreadableProcesses, "fleetprof_unreadable_processes", "Processes that an agent may not read in full."},
    {kCpuLoad, "fleetprof_cpu_utilisation_ratio", "CPU load over all cores, from 0 to 1."},
    {kMemoryTotal, "fleetprof_memory_total_bytes", "Memory that a device has."},
    {kMemoryFree, "fleetprof_memory_free_bytes", "Memory that a device does not use."},
    {kMemoryAvailable, "fleetprof_memory_available_bytes", "Memory that a device could give to new work."},
    {kGpuReserved, "fleetprof_gpu_memory_reserved_bytes", "The part of a GPU's capacity that no work can have."},
    {kProcessCpu, "fleetprof_process_cpu_utilisation_ratio", "A process's share of all cores, from 0 to 1."},
    {kProcessMemory, "fleetprof_process_resident_memory_bytes", "Memory that a process has resident."},
});
static_assert(std::ranges::equal(kMetrics, kGauges, {}, &Metric::track, &Gauge::track));

// It must be one of kGauges.
inline const Metric& MetricOf(const Gauge& gauge) { return kMetrics[&gauge - kGauges.data()]; }

}  // namespace fleetprof::tracks
