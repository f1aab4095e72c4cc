#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/cluster.pb.h"
#include "store/read/summary.h"

namespace fleetprof {

// The last two compare a bucket with the one before.
enum class Aggregate : uint8_t { kMin, kMax, kMean, kSum, kLast, kCount, kRate, kSlope };

// Names between commas.
absl::StatusOr<std::vector<Aggregate>> ParseAggregates(std::string_view names);

// Integers stay exact where the aggregate is one of the samples.
using Number = std::variant<int64_t, double>;
inline double ToDouble(const Number& number) {
  return std::holds_alternative<double>(number) ? std::get<double>(number)
                                                : static_cast<double>(std::get<int64_t>(number));
}
Number Evaluate(Aggregate aggregate, const Summary& summary, bool is_real, const Summary& before = {});

// Calls visit(time, values) for each point that has all the aggregates. A `step` of 0 is for samples.
using PointVisitor = std::function<void(Nanos time, const std::vector<Number>& values)>;
void ForEachPoint(const pb::Series& series, Nanos step, const std::vector<Aggregate>& aggregates,
                  const PointVisitor& visit);

// Orders the series by their greatest sample, largest first, and keeps `count` of them, or all for 0. Returns the rest.
pb::SeriesList KeepLargest(pb::SeriesList& list, size_t count);

// By device and time, the sums of the series' points.
using PointSums = std::map<std::string, std::map<Nanos, std::vector<Number>>>;
PointSums SumByDevice(const pb::SeriesList& list, Nanos step, const std::vector<Aggregate>& aggregates);

}  // namespace fleetprof
