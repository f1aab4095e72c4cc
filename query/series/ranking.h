#pragma once

#include <array>
#include <string>
#include <vector>

#include "query/series/series_reader.h"

namespace fleetprof {

enum class Figure : uint8_t { kLast, kMax, kMean, kGrowth, kNow, kRate };
inline constexpr std::array<std::string_view, 6> kFigureNames = {"last", "max", "mean", "growth", "now", "rate"};

struct RankingQuestion {
  // Its step is not used.
  SeriesQuery series;
  Figure by = Figure::kMax;
  bool lowest_first = false;
  // A session label. Series of one value of it and one program become one entry.
  std::string group;
  size_t limit = 0;
};

// A series, or a group of them with the means of their figures.
struct Ranked {
  std::string device;
  Labels labels;
  std::string unit;
  // Indexed by Figure. Growth is the last value less the first, and rate that for each second between them. Now is the
  // last value, and NaN for a series that has ended.
  std::array<double, kFigureNames.size()> figures{};
  TimeRange span;
  // 0 for a series.
  size_t members = 0;
  // The greater comes first.
  double merit = 0;
};

// To be planned for: a leak is judged by whole steps, so a little more than the question's times.
TimeRange RangeToPlan(const RankingQuestion& question);

// It reads samples only of the devices whose summaries say that they may be among the first.
absl::StatusOr<std::vector<Ranked>> Rank(Reading& reading, const RankingQuestion& question);

}  // namespace fleetprof
