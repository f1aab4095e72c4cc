#pragma once

#include "query/cluster/cluster.h"

namespace fleetprof {

// A page of the selected sessions, with their parts.
absl::StatusOr<pb::PartListing> ListPartsForReplay(const Cluster& cluster, const pb::Selector& selector);

// Has each worker that holds one of the parts build it again from the log. In a replica where none does, the worker
// that owns its partition builds it. Gives one outcome for each part, which is a failure if any worker's is.
absl::StatusOr<pb::RebuildReply> ReplayInPlace(const Cluster& cluster, const pb::RebuildRequest& request);

}  // namespace fleetprof
