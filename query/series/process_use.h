// What each process uses now: its CPU, its memory and its GPU memory, side by side.
#pragma once

#include <array>
#include <vector>

#include "proto/cluster.pb.h"
#include "proto/ids.h"
#include "query/series/series_reader.h"

namespace fleetprof {

struct ProcessUse {
  enum Resource : uint8_t { kGpuMemory, kCpu, kMemory, kResources };

  std::string device;
  Labels labels;
  // In bytes, and percent of all cores. NaN if it has no current sample.
  std::array<double, kResources> amounts;
  Nanos time = 0;
};

// Of the processes in their device's latest samples, it chooses the greatest by each resource in turn, and orders them
// by GPU memory, then CPU, then memory.
absl::StatusOr<std::vector<ProcessUse>> ListProcessUse(Reading& reading, TimeRange range, size_t limit);

}  // namespace fleetprof
