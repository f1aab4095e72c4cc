#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "parse/trackers/stats.h"

namespace fleetprof {

// For the tables whose dur and rates look back to the sample before.
class SampleIntervals {
 public:
  struct Interval {
    // SmartPerf's tables start at the second sample.
    bool is_first = false;
    Cell dur = kNull;

    // Per second; NaN, which is stored as NULL, if no time passed or the counter was reset.
    double Rate(int64_t before, int64_t after) const {
      if (dur == kNull || dur == 0 || after < before) return std::nan("");
      return static_cast<double>(WrappingSub(after, before)) / (static_cast<double>(dur) / kSecond);
    }
  };

  explicit SampleIntervals(Stats& stats) : stats_(stats) {}

  Interval Next(Nanos ts) {
    const std::optional<Nanos> previous = std::exchange(previous_, ts);
    if (!previous) return {.is_first = true};
    if (ts >= *previous) return {.dur = WrappingSub(ts, *previous)};
    stats_.Lose(losses::kUnorderedSamples);
    return {};
  }

 private:
  Stats& stats_;
  std::optional<Nanos> previous_;
};

}  // namespace fleetprof
