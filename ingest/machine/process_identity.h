// Who a pid is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "ingest/machine/kernel_files.h"
#include "proto/agent.pb.h"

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
  // The innermost service or scope of systemd's, for a process outside a container.
  std::string unit;

  // From /proc/PID/cgroup, as Docker, containerd, CRI-O, Podman, LXC and Kubernetes name their groups.
  static ContainerIds Parse(std::string_view cgroups);
};

// For one thread.
class ProcessIdentifier {
 public:
  explicit ProcessIdentifier(std::string root) : root_(std::move(root)) {}

  // Brings `identity` up to date, and returns whether anything changed. Its group, user and program can change without
  // a sign in `stat`, and are read again only if `is_thorough`.
  bool Update(int32_t pid, const ProcessStat& stat, bool is_thorough, pb::ProcessList::Process& identity);

 private:
  const std::string& UserOf(int64_t uid);

  const std::string root_;
  FileReader reader_;
  std::map<int64_t, std::string> users_;
};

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
