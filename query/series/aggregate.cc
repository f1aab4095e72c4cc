#include "query/series/aggregate.h"

#include <algorithm>
#include <array>

#include "query/series/series_set.h"

namespace fleetprof {

absl::StatusOr<Aggregate> ParseAggregate(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"min", "max", "mean", "sum", "last", "count"};
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Aggregate>(found - kNames.begin());
  return Error(Code::kInvalidArgument, "agg is '{}'; use min, max, mean, sum, last or count", name);
}

Number Evaluate(Aggregate aggregate, const Summary& summary, bool is_real) {
  const auto sample = [&](int64_t value) { return is_real ? Number(RealOf(value)) : Number(value); };
  switch (aggregate) {
    case Aggregate::kMin: return sample(summary.min);
    case Aggregate::kMax: return sample(summary.max);
    case Aggregate::kLast: return sample(summary.last);
    case Aggregate::kMean: return summary.sum / static_cast<double>(summary.count);
    case Aggregate::kSum: return summary.sum;
    case Aggregate::kCount: break;
  }
  return static_cast<int64_t>(summary.count);
}

void KeepLargest(pb::SeriesList& list, size_t count) {
  std::vector<std::pair<double, int>> ranks;
  for (int i = 0; i < list.series_size(); ++i) {
    const pb::Series& series = list.series(i);
    Summary whole;
    for (int point = 0; point < series.times_size(); ++point) whole.Merge(BucketOf(series, point), series.is_real());
    ranks.emplace_back(-ToDouble(whole.max, series.is_real()), i);
  }
  std::sort(ranks.begin(), ranks.end());
  if (count != 0 && ranks.size() > count) ranks.resize(count);
  pb::SeriesList kept;
  for (const auto& [rank, index] : ranks) *kept.add_series() = std::move(*list.mutable_series(index));
  list = std::move(kept);
}

}  // namespace fleetprof
