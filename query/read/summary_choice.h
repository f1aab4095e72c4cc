// Each worker summarises what it holds, when it gets to it. These see to it that every part is read once all the same.
#pragma once

#include "query/read/planner.h"

namespace fleetprof {

// The devices of which not all the listings that name them have the same summaries.
std::set<std::string> FindDisputes(const std::vector<absl::StatusOr<pb::PartList>>& listings);

// Once the sessions are settled: keeps summaries that have no part in common, and none that the plan has left out, and
// marks their parts as covered.
void ChooseSummaries(Plan& plan);

}  // namespace fleetprof
