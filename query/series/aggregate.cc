#include "query/series/aggregate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace fleetprof {

absl::StatusOr<Aggregates> ParseAggregates(std::string_view names) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"min", "max", "mean", "sum", "last", "count", "peak", "rate", "slope"});
  Aggregates aggregates;
  do {
    const std::string_view name = TakeUntil(names, ',');
    const auto* found = std::ranges::find(kNames, name);
    if (found == kNames.end() || aggregates.size() == kNames.size()) {
      return Error(Code::kInvalidArgument, "agg is '{}'; use min, max, mean, sum, last, count, peak, rate or slope",
                   name);
    }
    aggregates.push_back(static_cast<Aggregate>(found - kNames.begin()));
  } while (!names.empty());
  return aggregates;
}

void PrepareFor(const Aggregates& aggregates, SeriesQuery& query) {
  query.with_peaks |= std::ranges::count(aggregates, Aggregate::kPeak) != 0;
  query.with_increase |= std::ranges::count(aggregates, Aggregate::kRate) != 0;
}

Number Evaluate(Aggregate aggregate, const Step& step, bool is_real, const Step& before) {
  const auto sample = [&](int64_t value) { return is_real ? Number(RealOf(value)) : Number(value); };
  if (step.count == 0 && aggregate != Aggregate::kPeak) return double{NAN};
  const double seconds = static_cast<double>(WrappingSub(step.last_time, before.last_time)) / kSecond;
  switch (aggregate) {
    case Aggregate::kMin: return sample(step.min);
    case Aggregate::kMax: return sample(step.max);
    case Aggregate::kLast: return sample(step.last);
    case Aggregate::kPeak: return sample(step.at_peak);
    case Aggregate::kMean: return step.sum / static_cast<double>(step.count);
    case Aggregate::kSum: return step.sum;
    case Aggregate::kSlope: return Difference(step.last, before.last, is_real) / seconds;
    case Aggregate::kRate: return (Increase(step.first, before.last, is_real) + step.increase) / seconds;
    case Aggregate::kCount: break;
  }
  return static_cast<int64_t>(step.count);
}

void ForEachPoint(const Series& series, const Aggregates& aggregates, const PointVisitor& visit) {
  const bool is_real = series.id.is_real;
  std::vector<Number> values(aggregates.size());
  for (const Sample& sample : series.samples) {
    values[0] = is_real ? Number(RealOf(sample.value)) : Number(sample.value);
    visit(sample.time, values);
  }
  const bool compares = std::ranges::max(aggregates) >= Aggregate::kRate;
  const bool has_peak = std::ranges::count(aggregates, Aggregate::kPeak) != 0;
  const Step* before = nullptr;
  for (const Step& step : series.steps) {
    if ((step.count != 0 || has_peak) && (before != nullptr || !compares)) {
      for (size_t k = 0; k < values.size(); ++k)
        values[k] = Evaluate(aggregates[k], step, is_real, before != nullptr ? *before : step);
      visit(step.start, values);
    }
    if (step.count != 0) before = &step;
  }
}

}  // namespace fleetprof
