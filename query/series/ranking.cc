#include "query/series/ranking.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "proto/track_names.h"
#include "query/series/aggregate.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

Ranked Measure(const pb::Series& series) {
  const Summary summary = BucketOf(series, 0);
  const auto figure = [&](Aggregate aggregate) { return ToDouble(Evaluate(aggregate, summary, series.is_real())); };
  const double seconds = static_cast<double>(WrappingSub(summary.last_time, summary.first_time)) / kSecond;
  // A line through one step overshoots it.
  const double spread = figure(Aggregate::kMax) - figure(Aggregate::kMin);
  const double growth = std::clamp(Trend::From(series.trend()).slope() * seconds, -spread, spread);
  return {
      series.device(),
      series.labels(),
      series.unit(),
      {figure(Aggregate::kLast), figure(Aggregate::kMax), figure(Aggregate::kMean), series.has_trend() ? growth : NAN},
      {summary.first_time, summary.last_time}};
}

std::vector<Ranked> MeasureGroups(const pb::SeriesList& list, const std::string& key) {
  std::map<std::tuple<std::string, std::string, std::string>, Ranked> groups;
  for (const pb::Series& series : list.series()) {
    const auto process = std::ranges::find(series.labels(), tracks::kProcessLabel, &pb::Label::key);
    const bool is_process = process != series.labels().end();
    const Ranked member = Measure(series);
    Ranked& group = groups[{series.group(), is_process ? process->value() : "", series.unit()}];
    if (++group.members == 1) {
      AddLabel(group.labels, key, series.group());
      if (is_process && key != tracks::kProcessLabel) *group.labels.Add() = *process;
      group.unit = member.unit;
      group.span = member.span;
    }
    group.span = {std::min(group.span.from, member.span.from), std::max(group.span.to, member.span.to)};
    for (size_t i = 0; i < group.figures.size(); ++i) group.figures[i] += member.figures[i];
  }
  std::vector<Ranked> measured;
  for (auto& [name, group] : groups) {
    for (double& figure : group.figures) figure /= static_cast<double>(group.members);
    measured.push_back(std::move(group));
  }
  return measured;
}

}  // namespace

std::vector<Ranked> Rank(const pb::SeriesList& list, Figure by, const std::string& group, size_t limit) {
  std::vector<Ranked> ranked;
  if (group.empty()) {
    std::ranges::transform(list.series(), std::back_inserter(ranked), Measure);
  } else {
    ranked = MeasureGroups(list, group);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](const Ranked& entry) {
    const double figure = entry.figures[static_cast<size_t>(by)];
    return std::isnan(figure) ? -HUGE_VAL : figure;
  });
  ranked.resize(std::min(ranked.size(), limit));
  return ranked;
}

}  // namespace fleetprof
