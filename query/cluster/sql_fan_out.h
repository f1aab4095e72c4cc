#pragma once

#include "query/cluster/planner.h"

namespace fleetprof {

// Each holds at most one batch of rows while it waits for its turn.
inline constexpr size_t kPartsAtOnce = 8;

using PartRowSink = std::function<absl::Status(const PlannedPart& part, const pb::SqlResult& rows)>;

// Runs a query on several parts at once, each where it is held. The sink is called by one thread at a time, never
// without rows, and in the order of the parts. A part that no holder can answer for goes into `coverage`.
absl::Status FanOutSql(const std::vector<const PlannedPart*>& parts, const pb::SqlRequest& request,
                       const Watchdog& watchdog, const PartRowSink& sink, Coverage& coverage);

// The rows, with session_id and device before their columns.
pb::SqlResult WithSession(const pb::SessionHeader& session, const pb::SqlResult& rows);

}  // namespace fleetprof
