#pragma once

#include "base/json_writer.h"
#include "query/cluster/cluster.h"

namespace fleetprof {

// Each worker as it describes itself, or why it does not answer.
struct WorkerState {
  std::shared_ptr<Node> node;
  absl::StatusOr<pb::WorkerStatus> status;

  bool Owns(Partition partition) const;
};
absl::StatusOr<std::vector<WorkerState>> ReadWorkerStates(const Cluster& cluster);

// Writes the members `workers` and `partitions`, and returns what keeps the cluster from being whole.
// With `check_parts` it also reads every catalog, to find the parts that a replica has lost.
absl::StatusOr<Coverage> WriteStatus(const Cluster& cluster, bool check_parts, JsonWriter& json);

// Stops answers from naming what the log dropped before it was stored. Fails unless every partition has an owner.
// Returns how many losses there were.
absl::StatusOr<int> AcknowledgeLosses(const Cluster& cluster);

}  // namespace fleetprof
