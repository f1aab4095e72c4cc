#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "proto/ids.h"
#include "proto/time.h"

namespace fleetprof {

enum class Figure : uint8_t { kLast, kMax, kMean, kGrowth, kNow };
inline constexpr std::array<std::string_view, 5> kFigureNames = {"last", "max", "mean", "growth", "now"};

// A series, or a group of them with the means of their figures.
struct Ranked {
  std::string device;
  Labels labels;
  std::string unit;
  // Indexed by Figure. Growth is NaN unless the series were asked for their trends. Now is the last value, and NaN for
  // a series that ended before its device's others.
  std::array<double, kFigureNames.size()> figures{};
  TimeRange span;
  // 0 for a series.
  size_t members = 0;

  // The figure, and the least of all if it is unknown.
  double Merit(Figure by) const {
    const double figure = figures[static_cast<size_t>(by)];
    return std::isnan(figure) ? -HUGE_VAL : figure;
  }
};

// The greatest first. The series must be summaries. With `group`, the label that they were asked for, those of one
// value of it and one program become one entry.
std::vector<Ranked> Rank(const pb::SeriesList& list, Figure by, const std::string& group, size_t limit);

}  // namespace fleetprof
