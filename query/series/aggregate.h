#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "query/series/series_reader.h"

namespace fleetprof {

// The last two compare a step with the one before.
enum class Aggregate : uint8_t { kMin, kMax, kMean, kSum, kLast, kCount, kPeak, kRate, kSlope };
using Aggregates = std::vector<Aggregate>;

// Names between commas.
absl::StatusOr<Aggregates> ParseAggregates(std::string_view names);
// Asks for what they need.
void PrepareFor(const Aggregates& aggregates, SeriesQuery& query);

// Integers stay exact where the aggregate is one of the samples.
using Number = std::variant<int64_t, double>;
inline double ToDouble(const Number& number) {
  return std::holds_alternative<double>(number) ? std::get<double>(number)
                                                : static_cast<double>(std::get<int64_t>(number));
}
// NaN for a step without samples, unless it is the peak.
Number Evaluate(Aggregate aggregate, const Step& step, bool is_real, const Step& before = {});

// Visits each sample, or each step that has one of the aggregates.
using PointVisitor = std::function<void(Nanos time, const std::vector<Number>& values)>;
void ForEachPoint(const Series& series, const Aggregates& aggregates, const PointVisitor& visit);

}  // namespace fleetprof
