#pragma once

#include "query/cluster/cluster.h"

namespace fleetprof {

// One step of moving all that a worker stores to the other workers of its replica. The first makes it leave its group,
// and the last withdraws its announcement. Each part is durable on a peer before the worker drops it, so a drain that
// fails at any point can be run again.
absl::StatusOr<pb::DrainReply> DrainStep(const Cluster& cluster, const pb::DrainRequest& request);

}  // namespace fleetprof
