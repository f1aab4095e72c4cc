#pragma once

#include <absl/container/flat_hash_set.h>

#include "ingest/agent/profile/perf_record.h"

namespace fleetprof::agent {

// Some processes and all that descend from them.
class ProcessFamily {
 public:
  explicit ProcessFamily(const std::vector<int32_t>& pids) : members_(pids.begin(), pids.end()) {}

  // Finds in /proc the descendants that no record has told of, and drops the members that are gone.
  void Scan();
  // Whether the record is a member's. They must come in order of time.
  bool Admit(const PerfRecord& record);

  const absl::flat_hash_set<int32_t>& members() const { return members_; }

 private:
  absl::flat_hash_set<int32_t> members_;
};

}  // namespace fleetprof::agent
