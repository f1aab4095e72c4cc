#pragma once

#include "query/query_service.h"
#include "query/series/series_reader.h"

namespace fleetprof {

struct CounterPage {
  // Each has one step.
  std::vector<Series> series;
  // For the next page; empty on the last.
  std::string next;
};

// The query's series in order of device, name and labels. It reads only the devices and names that the page needs.
// `after` is the `next` of the page before, or empty.
absl::StatusOr<Answer<CounterPage>> ReadCounterPage(const QueryService& queries, const Scope& scope,
                                                    const SeriesQuery& query, const std::string& after, uint32_t limit);

}  // namespace fleetprof
