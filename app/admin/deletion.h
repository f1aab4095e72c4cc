#pragma once

#include <map>

#include "query/cluster/cluster.h"

namespace fleetprof {

struct DeletionRequest {
  // An id without an instance means all its instances.
  pb::Selector selector;
  // For the workers to read the log, before and after.
  Nanos wait = 0;
  bool is_dry_run = false;
  // Only sessions with an ended part that no store holds. Every worker must answer.
  bool only_missing = false;
};

struct Deleted {
  // By key; with id, instance and device.
  std::map<std::string, pb::SessionHeader> sessions;
  // Names the workers that have yet to delete, and says if there may be sessions that were not found.
  Coverage coverage;
};

// Removes the sessions from every store, and frees their space. A worker that does not answer follows from the log,
// which is null for a store without one. It may be repeated after any failure.
absl::StatusOr<Deleted> DeleteSessions(const Cluster& cluster, LogWriter* log, const DeletionRequest& request);

}  // namespace fleetprof
