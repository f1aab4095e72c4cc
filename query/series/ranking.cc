#include "query/series/ranking.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "proto/track_names.h"
#include "query/series/aggregate.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

// By device, the time from its first sample in the list to its last.
using DeviceSpans = std::map<std::string_view, TimeRange>;

TimeRange Cover(const TimeRange& a, const TimeRange& b) { return {std::min(a.from, b.from), std::max(a.to, b.to)}; }

double SecondsIn(const TimeRange& span) { return static_cast<double>(WrappingSub(span.to, span.from)) / kSecond; }

TimeRange SpanOf(const pb::Series& series) { return {BucketOf(series, 0).first_time, BucketOf(series, 0).last_time}; }

Ranked Measure(const pb::Series& series, const DeviceSpans& devices) {
  const Summary summary = BucketOf(series, 0);
  const auto figure = [&](Aggregate aggregate) { return ToDouble(Evaluate(aggregate, summary, series.is_real())); };
  const double seconds = SecondsIn(SpanOf(series));
  // A line through one step overshoots it.
  const double spread = figure(Aggregate::kMax) - figure(Aggregate::kMin);
  const double rise = std::clamp(Trend::From(series.trend()).slope() * seconds, -spread, spread);
  // Every process that has just started rises steeply, and on a large fleet those would hide the leaks.
  const double growth = seconds > 0 ? rise * seconds / SecondsIn(devices.at(series.device())) : 0;
  return {
      series.device(),
      series.labels(),
      series.unit(),
      {figure(Aggregate::kLast), figure(Aggregate::kMax), figure(Aggregate::kMean), series.has_trend() ? growth : NAN,
       SpanOf(series).to == devices.at(series.device()).to ? figure(Aggregate::kLast) : NAN},
      SpanOf(series)};
}

std::vector<Ranked> MeasureGroups(const pb::SeriesList& list, const DeviceSpans& devices, const std::string& key) {
  std::map<std::tuple<std::string, std::string, std::string>, Ranked> groups;
  for (const pb::Series& series : list.series()) {
    const auto process = std::ranges::find(series.labels(), tracks::kProcessLabel, &pb::Label::key);
    const bool is_process = process != series.labels().end();
    const std::string program(ProgramIn(series.labels()));
    const Ranked member = Measure(series, devices);
    Ranked& group = groups[{series.group(), program, series.unit()}];
    if (++group.members == 1) {
      AddLabel(group.labels, key, series.group());
      if (is_process && key != tracks::kProcessLabel) *group.labels.Add() = *process;
      if (program != (is_process ? process->value() : "") && key != tracks::kProgramLabel)
        AddLabel(group.labels, std::string(tracks::kProgramLabel), program);
      group.unit = member.unit;
      group.span = member.span;
    }
    group.span = Cover(group.span, member.span);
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
  DeviceSpans devices;
  for (const pb::Series& series : list.series()) {
    TimeRange& span = devices.try_emplace(series.device(), SpanOf(series)).first->second;
    span = Cover(span, SpanOf(series));
  }
  std::vector<Ranked> ranked;
  if (group.empty()) {
    for (const pb::Series& series : list.series()) ranked.push_back(Measure(series, devices));
  } else {
    ranked = MeasureGroups(list, devices, group);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](const Ranked& entry) { return entry.Merit(by); });
  ranked.resize(std::min(ranked.size(), limit));
  return ranked;
}

}  // namespace fleetprof
