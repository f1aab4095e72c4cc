#pragma once

#include <functional>
#include <string>

#include "base/parallel.h"
#include "query/cluster/node.h"
#include "query/read/planner.h"

namespace fleetprof {

// The workers and their log, for operators' commands. The functions must be thread-safe.
struct Cluster {
  std::function<absl::StatusOr<Nodes>()> nodes;
  // As in DataPlaces.
  std::function<absl::StatusOr<EndOffsets>()> end_offsets;
  std::function<absl::StatusOr<std::vector<Partition>>(const EndOffsets& records, Nanos time)> received_before;
  // Takes a worker off the list. Empty unless there is one.
  std::function<absl::Status(const std::string& worker_id)> withdraw;
  // Says when the log will have dropped what it received at that time. Empty if it erases deleted sessions.
  std::function<absl::StatusOr<std::string>(Nanos receipt_ns)> describe_expiry;

  bool has_bucket = false;

  DataPlaces places() const {
    const auto sources = [find = nodes]() -> absl::StatusOr<Sources> {
      FP_ASSIGN_OR_RETURN(const Nodes found, find());
      return Sources(found.begin(), found.end());
    };
    return {sources, end_offsets, received_before, has_bucket};
  }
};

}  // namespace fleetprof
