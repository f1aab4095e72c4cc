#pragma once

#include "query/series/aggregate.h"

namespace fleetprof {

struct LargestSeries {
  // By their greatest sample, largest first.
  std::vector<Series> series;
  // For each device and unit, the total of the rest. Its greatest value in a step is that at the device's peak.
  std::vector<Series> others;
};

// Keeps `count` of the query's series, or all for 0.
absl::StatusOr<LargestSeries> ReadLargest(Reading& reading, std::span<const PlannedDevice> devices, SeriesQuery query,
                                          const Aggregates& aggregates, size_t count);

}  // namespace fleetprof
