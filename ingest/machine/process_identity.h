// Who a pid is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/machine/kernel_files.h"
#include "proto/agent.pb.h"
#include "proto/time.h"

namespace fleetprof {

// The length of the ticks in /proc.
Nanos TickLength();

// From /proc/PID/stat.
struct ProcessStat {
  std::string comm;
  int32_t parent = 0;
  bool is_kernel_thread = false;
  bool has_exited = false;
  int64_t cpu_ticks = 0;
  int32_t threads = 0;
  int64_t start_ticks = 0;
  // Changes whenever the process has used a tick, touched a new page or lost one.
  uint64_t activity = 0;

  static std::optional<ProcessStat> Parse(std::string_view text);
};

struct ContainerIds {
  std::string container;
  std::string pod;

  // From /proc/PID/cgroup, as Docker, containerd, CRI-O, Podman, LXC and Kubernetes name their groups.
  static ContainerIds Parse(std::string_view cgroups);
};

// Brings `identity` up to date, reading only what may have changed. Returns whether anything did.
bool UpdateIdentity(const std::string& root, int32_t pid, const ProcessStat& stat, bool look_for_container,
                    FileReader& reader, pb::ProcessList::Process& identity);

// Chooses processes by pid, or by a name with * and ?. With neither it chooses all.
class ProcessFilter {
 public:
  ProcessFilter() = default;
  ProcessFilter(const std::vector<std::string>& pids, std::vector<std::string> names);

  bool Accepts(int32_t pid, const std::string& name) const;
  // Whether it can be refused without reading its name.
  bool Refuses(int32_t pid) const { return names_.empty() && !Accepts(pid, ""); }

 private:
  std::vector<int32_t> pids_;
  std::vector<std::string> names_;
};

}  // namespace fleetprof
