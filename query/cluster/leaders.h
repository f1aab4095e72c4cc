#pragma once

#include <functional>
#include <vector>

#include "query/cluster/planner.h"
#include "query/series/ranking.h"

namespace fleetprof {

// Answers the request from some parts.
using SeriesSource = std::function<absl::StatusOr<pb::SeriesList>(std::vector<const PlannedPart*>)>;

// Gives what Rank would give for all the parts, but reads devices in the order of their peaks, and only until the rest
// cannot be among the first `limit`. Passes on the source's failure.
absl::StatusOr<std::vector<Ranked>> FindLeaders(const std::vector<const PlannedPart*>& parts,
                                                const pb::SeriesRequest& request, Figure by, size_t limit,
                                                const SeriesSource& read);

}  // namespace fleetprof
