// Compares a counter between two builds or times. Samples of one device are alike, so the unit is the device.
#pragma once

#include <map>

#include "query/series/series_reader.h"

namespace fleetprof {

// By program and unit, and then by device: its mean or its peak. Without programs, their name is empty.
using DeviceFigures = std::map<std::pair<std::string, std::string>, std::map<std::string, double>>;

// The query's grouping is kProgram or kDevice.
absl::StatusOr<DeviceFigures> ReadDeviceFigures(Reading& reading, SeriesQuery query, bool takes_peaks);

struct Compared {
  struct Side {
    size_t devices = 0;
    // Over them; NaN without any.
    double mean = 0;
  };

  std::string program;
  std::string unit;
  Side baseline;
  Side candidate;
  // As a share of the baseline; NaN unless both means are over 0.
  double change = 0;
  // Its confidence interval; NaN with fewer than two devices on a side.
  double low = 0;
  double high = 0;
  // The whole interval lies on the worse side.
  bool is_worse = false;
};

// Worst first. With a probability of 95%, the intervals of all rows together hold their true changes. A device that is
// on both sides is compared with itself.
std::vector<Compared> Compare(const DeviceFigures& baseline, const DeviceFigures& candidate, bool lower_is_worse);

}  // namespace fleetprof
