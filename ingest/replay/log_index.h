#pragma once

#include "ingest/replay/replayed_session.h"

namespace fleetprof {

// Finds the selected sessions by reading the whole log, for when no worker can list them. Each gets one part for each
// partition that it lies in. Its times are those of its envelopes, or else those at which it was received. A session
// whose start has expired gets a first offset just before the log's.
absl::StatusOr<std::vector<SessionParts>> IndexLog(LogReader& log, uint32_t partitions, const pb::Selector& selector,
                                                   const std::function<void(uint64_t bytes)>& on_progress);

}  // namespace fleetprof
