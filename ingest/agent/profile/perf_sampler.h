#pragma once

#include <map>
#include <optional>

#include "base/descriptor.h"
#include "ingest/agent/profile/perf_ring.h"
#include "ingest/agent/profile/process_family.h"

namespace fleetprof::agent {

// The kernel's cpu-clock events on every CPU. It samples from Open until it is destroyed. For one thread.
class PerfSampler {
 public:
  struct Options {
    Nanos period = 0;
    // For each CPU's samples.
    size_t buffer_bytes = 0;
    // A directory; or processes, with their descendants; or with neither, the whole machine.
    std::string cgroup;
    std::vector<int32_t> pids;
  };
  struct Drained {
    // In order of time.
    std::vector<PerfRecord> records;
    uint64_t lost_samples = 0;
    // The other records.
    uint64_t lost_notes = 0;
  };

  // kNotFound, saying what to change, where the kernel refuses. It does without kernel stacks if it must.
  static absl::StatusOr<std::unique_ptr<PerfSampler>> Open(const Options& options);

  Drained Drain();
  // Returns once there is a sample, or a buffer is half full. Unlike the others, it may be called at any time.
  void Await(Nanos timeout) const;
  // The processes that it is to sample.
  std::vector<int32_t> ListProcesses() const;

  bool has_kernel_stacks() const { return has_kernel_stacks_; }
  // Whether CPUs have come or gone, or its cgroup was made anew. Its events do not follow.
  bool is_outdated() const;

 private:
  // Notes of processes and mappings have rings of their own, so that a storm of forks cannot push out samples.
  enum class Content : uint8_t { kNotes, kSamples };
  struct Channel {
    std::vector<Descriptor> events;
    std::unique_ptr<PerfRing> ring;
    uint64_t lost = 0;
  };

  explicit PerfSampler(Options options) : options_(std::move(options)) {}

  absl::Status Start();
  // These return 0 or an errno. A target is a thread, a cgroup's descriptor, or -1 for everything.
  int OpenTargets(const std::vector<int>& targets, bool are_threads);
  int OpenOnAllCpus(const std::vector<int>& targets, bool are_threads);
  int OpenEvents(int target, int cpu, bool is_thread);
  int OpenEvent(int target, int cpu, bool is_thread, Content content);
  std::vector<int> ThreadsOfFamily() const;
  absl::Status ExplainRefusal(int error) const;
  // Since the last call.
  uint64_t TakeLost(Channel& channel) const;

  const Options options_;
  Descriptor wakeups_;
  // How often the buffers were halved, so that all CPUs fit in the memory that may be locked.
  int halvings_ = 0;
  std::string online_cpus_;
  uint64_t cgroup_inode_ = 0;
  bool has_kernel_stacks_ = true;
  bool can_ask_for_lost_ = true;
  // By CPU.
  std::map<std::pair<int, Content>, Channel> channels_;
  std::optional<ProcessFamily> family_;
  Nanos family_scanned_ = 0;
};

}  // namespace fleetprof::agent
