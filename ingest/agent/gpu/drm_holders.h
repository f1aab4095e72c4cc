#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

// Finds the descriptors that processes hold on GPUs. Listing all descriptors of all processes is costly, so a process
// is looked at again only if it has run, and the older it is, the less often: every 5 s at most.
class DrmHolders {
 public:
  struct Process {
    std::vector<int32_t> descriptors;
    // Holds descriptors on behalf of others, as systemd and its logind do.
    bool is_broker = false;
    bool has_kfd = false;
    bool was_denied = false;
    Nanos first_seen = 0;
    Nanos listed_at = 0;
    Nanos next_look = 0;
    uint64_t activity = 0;
  };

  explicit DrmHolders(std::string root) : root_(std::move(root)) {}

  // By pid. `now` is on any steady clock, and above 0.
  const std::map<int32_t, Process>& Update(Nanos now);

 private:
  void Look(int32_t pid, Nanos now, Process& process);
  void LookAt(const std::string& directory, int32_t descriptor, Process& process);

  const std::string root_;
  FileReader reader_;
  std::map<int32_t, Process> processes_;
};

}  // namespace fleetprof::agent
