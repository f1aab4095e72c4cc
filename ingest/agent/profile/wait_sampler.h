#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "ingest/agent/profile/perf_record.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

// Samples the threads that are blocked. It visits all threads in turn, a few at a time, and each visit stands for the
// time since the one before. So it costs the same however often they switch, and also sees those that never wake. For
// one thread.
class WaitSampler {
 public:
  using ListProcesses = std::function<std::vector<int32_t>()>;

  static constexpr size_t kThreadsInAVisit = 5;

  // Calls `take` as soon as it has each sample.
  void Visit(const ListProcesses& list, const std::function<void(PerfRecord)>& take);

  // Whether the kernel has refused it a thread's registers.
  bool was_refused() const { return was_refused_; }

 private:
  struct Thread {
    int32_t pid = 0;
    int32_t tid = 0;
    Nanos visited = 0;
    // It is the kernel's, or has ended.
    bool is_skipped = false;
  };

  void ListThreads(const ListProcesses& list);
  std::optional<PerfRecord> Sample(Thread& thread);

  FileReader reader_;
  std::vector<Thread> threads_;
  size_t next_ = 0;
  Nanos listed_at_ = 0;
  bool was_refused_ = false;
};

}  // namespace fleetprof::agent
