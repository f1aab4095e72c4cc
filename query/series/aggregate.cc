#include "query/series/aggregate.h"

#include <algorithm>
#include <array>

#include "proto/support/text.h"
#include "query/series/series_set.h"

namespace fleetprof {

absl::StatusOr<std::vector<Aggregate>> ParseAggregates(std::string_view names) {
  constexpr std::array<std::string_view, 8> kNames = {"min", "max", "mean", "sum", "last", "count", "rate", "slope"};
  std::vector<Aggregate> aggregates;
  do {
    const std::string_view name = TakeUntil(names, ',');
    const auto* found = std::ranges::find(kNames, name);
    if (found == kNames.end() || aggregates.size() == kNames.size())
      return Error(Code::kInvalidArgument, "agg is '{}'; use min, max, mean, sum, last, count, rate or slope", name);
    aggregates.push_back(static_cast<Aggregate>(found - kNames.begin()));
  } while (!names.empty());
  return aggregates;
}

Number Evaluate(Aggregate aggregate, const Summary& summary, bool is_real, const Summary& before) {
  const auto sample = [&](int64_t value) { return is_real ? Number(RealOf(value)) : Number(value); };
  const double last = ToDouble(summary.last, is_real);
  const double change =
      is_real ? last - RealOf(before.last) : static_cast<double>(WrappingSub(summary.last, before.last));
  const double seconds = static_cast<double>(WrappingSub(summary.last_time, before.last_time)) / kSecond;
  switch (aggregate) {
    case Aggregate::kMin: return sample(summary.min);
    case Aggregate::kMax: return sample(summary.max);
    case Aggregate::kLast: return sample(summary.last);
    case Aggregate::kMean: return summary.sum / static_cast<double>(summary.count);
    case Aggregate::kSum: return summary.sum;
    case Aggregate::kSlope: return change / seconds;
    case Aggregate::kRate: {
      if (change >= 0 && summary.max == summary.last) return change / seconds;
      // It rose to the bucket's peak, if that is higher, and then began again at 0.
      return (std::max(ToDouble(summary.max, is_real) - ToDouble(before.last, is_real), 0.0) + last) / seconds;
    }
    case Aggregate::kCount: break;
  }
  return static_cast<int64_t>(summary.count);
}

void ForEachPoint(const pb::Series& series, Nanos step, const std::vector<Aggregate>& aggregates,
                  const PointVisitor& visit) {
  const bool compares = std::ranges::max(aggregates) >= Aggregate::kRate;
  std::vector<Number> values(aggregates.size());
  for (int i = compares ? 1 : 0; i < series.times_size(); ++i) {
    const Summary bucket = BucketOf(series, i);
    const Summary before = compares ? BucketOf(series, i - 1) : Summary();
    for (size_t k = 0; k < values.size(); ++k) values[k] = Evaluate(aggregates[k], bucket, series.is_real(), before);
    visit(step == 0 ? series.times(i) : FloorTo(series.times(i), step), values);
  }
}

pb::SeriesList KeepLargest(pb::SeriesList& list, size_t count) {
  std::vector<std::pair<double, int>> ranks;
  for (int i = 0; i < list.series_size(); ++i) {
    const pb::Series& series = list.series(i);
    Summary whole;
    for (int point = 0; point < series.times_size(); ++point) whole.Merge(BucketOf(series, point), series.is_real());
    ranks.emplace_back(-ToDouble(whole.max, series.is_real()), i);
  }
  std::sort(ranks.begin(), ranks.end());
  pb::SeriesList kept;
  pb::SeriesList rest;
  for (const auto& [rank, index] : ranks) {
    const bool fits = count == 0 || static_cast<size_t>(kept.series_size()) < count;
    *(fits ? kept : rest).add_series() = std::move(*list.mutable_series(index));
  }
  list = std::move(kept);
  return rest;
}

PointSums SumByDevice(const pb::SeriesList& list, Nanos step, const std::vector<Aggregate>& aggregates) {
  PointSums sums;
  for (const pb::Series& series : list.series()) {
    auto& points = sums[series.device()];
    auto next = points.begin();
    ForEachPoint(series, step, aggregates, [&](Nanos time, const std::vector<Number>& values) {
      const size_t before = points.size();
      const auto point = points.try_emplace(next, time, values);
      next = std::next(point);
      for (size_t k = 0; points.size() == before && k < values.size(); ++k)
        point->second[k] = ToDouble(point->second[k]) + ToDouble(values[k]);
    });
  }
  return sums;
}

}  // namespace fleetprof
