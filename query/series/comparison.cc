#include "query/series/comparison.h"

#include <boost/math/distributions/students_t.hpp>

#include <cmath>

namespace fleetprof {
namespace {

constexpr double kErrorRate = 0.05;

using ByDevice = std::map<std::string, double>;

Compared::Side SideOf(const ByDevice& figures) {
  double sum = 0;
  for (const auto& [device, figure] : figures) sum += figure;
  return {figures.size(), figures.empty() ? NAN : sum / static_cast<double>(figures.size())};
}

struct Uncertainty {
  // Of the logarithm of the ratio of the means.
  double error;
  double degrees_of_freedom;
};

// Welch's test if no device is on both sides, and the paired test if all are.
Uncertainty UncertaintyOf(const Compared& row, const ByDevice& baseline, const ByDevice& candidate) {
  ByDevice pulls;
  const auto add = [&](const ByDevice& figures, double mean, double sign) {
    const auto count = static_cast<double>(figures.size());
    double variance = 0;
    for (const auto& [device, figure] : figures) {
      const double pull = (figure - mean) / mean / std::sqrt(count * (count - 1));
      pulls[device] += sign * pull;
      variance += pull * pull;
    }
    return variance * variance / (count - 1);
  };
  const double shares = add(baseline, row.baseline.mean, -1) + add(candidate, row.candidate.mean, 1);
  double variance = 0;
  for (const auto& [device, pull] : pulls) variance += pull * pull;
  const bool are_apart = pulls.size() == baseline.size() + candidate.size() && shares > 0;
  return {std::sqrt(variance), are_apart ? variance * variance / shares
                                         : static_cast<double>(std::min(baseline.size(), candidate.size()) - 1)};
}

}  // namespace

absl::StatusOr<DeviceFigures> ReadDeviceFigures(Reading& reading, SeriesQuery query, bool takes_peaks) {
  query.step = kWholeRange;
  FP_ASSIGN_OR_RETURN(const std::vector<Series> all, ReadAllSeries(reading, ListPlannedDevices(reading), query));
  DeviceFigures figures;
  for (const Series& series : all) {
    const Step whole = series.Whole();
    figures[{std::string(series.id.program()), series.id.unit}][series.device] =
        takes_peaks ? ToDouble(whole.max, series.id.is_real) : whole.sum / static_cast<double>(whole.count);
  }
  return figures;
}

std::vector<Compared> Compare(const DeviceFigures& baseline, const DeviceFigures& candidate, bool lower_is_worse) {
  DeviceFigures before = baseline;
  DeviceFigures after = candidate;
  for (const auto& [key, figures] : baseline) after.try_emplace(key);
  std::vector<Compared> rows;
  std::map<size_t, Uncertainty> judged;
  for (const auto& [key, figures] : after) {
    Compared row{key.first, key.second, SideOf(before[key]), SideOf(figures), NAN, NAN, NAN};
    if (row.baseline.mean > 0 && row.candidate.mean > 0) {
      row.change = (row.candidate.mean / row.baseline.mean) - 1;
      if (row.baseline.devices > 1 && row.candidate.devices > 1)
        judged[rows.size()] = UncertaintyOf(row, before[key], figures);
    }
    rows.push_back(std::move(row));
  }
  for (const auto& [place, uncertainty] : judged) {
    // Bonferroni's correction, or one of many programs would always seem worse.
    const double tail = kErrorRate / 2 / static_cast<double>(judged.size());
    if (!std::isfinite(uncertainty.error) || !(uncertainty.degrees_of_freedom > 0)) continue;
    // With room for rounding, where all devices agree.
    const double margin = 1e-9 + (uncertainty.error *
                                  quantile(complement(boost::math::students_t(uncertainty.degrees_of_freedom), tail)));
    Compared& row = rows[place];
    row.low = ((row.change + 1) * std::exp(-margin)) - 1;
    row.high = ((row.change + 1) * std::exp(margin)) - 1;
    row.is_worse = lower_is_worse ? row.high < 0 : row.low > 0;
  }
  std::ranges::stable_sort(rows, std::greater(), [&](const Compared& row) {
    return std::tuple(row.is_worse, !std::isnan(row.low),
                      std::isnan(row.change) ? -HUGE_VAL : (lower_is_worse ? -row.change : row.change));
  });
  return rows;
}

}  // namespace fleetprof
