#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "proto/cluster.pb.h"
#include "store/read/summary.h"

namespace fleetprof {

enum class Aggregate : uint8_t { kMin, kMax, kMean, kSum, kLast, kCount };

absl::StatusOr<Aggregate> ParseAggregate(std::string_view name);

// Integers stay exact where the aggregate is one of the samples.
using Number = std::variant<int64_t, double>;
Number Evaluate(Aggregate aggregate, const Summary& summary, bool is_real);

// Orders the series by their greatest sample, largest first, and keeps `count` of them, or all for 0.
void KeepLargest(pb::SeriesList& list, size_t count);

}  // namespace fleetprof
