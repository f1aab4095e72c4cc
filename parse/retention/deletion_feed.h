// Only a partition's owner reads a deletion record, but any worker of its replica may hold the session.
#pragma once

#include "ingest/log/log.h"
#include "store/store.h"

namespace fleetprof {

// Applies the deletions and new labels that are new in the replica's ended entries, of all partitions.
absl::Status FollowDeletions(Log& log, Store& store);

// Of the deletions that retention made, forgets those that are older than `memory` and whose record the log has
// dropped, and removes their entries and those of their parts. An operator's are kept for good.
absl::Status ForgetOldExpiries(Log& log, Store& store, Nanos memory);

}  // namespace fleetprof
