#pragma once

#include <mutex>
#include <thread>

#include "ingest/agent/profile/perf_sampler.h"
#include "ingest/agent/profile/python/python_reader.h"
#include "ingest/agent/profile/wait_sampler.h"

namespace fleetprof::agent {

// A thread that wakes at each sample, and does only what cannot wait: it empties the kernel's small buffers, and reads
// Python's frames. What it has gathered waits, within a limit, for the slower unwinding and naming. Thread-safe.
class SampleCollector {
 public:
  struct Gathered : PerfSampler::Drained {
    // For people: what is not sampled, and why.
    std::vector<std::string> remarks;
  };

  // With `samples_waits`, it also visits blocked threads once a period.
  SampleCollector(std::unique_ptr<PerfSampler> sampler, Nanos period, bool samples_waits);

  // All up to now.
  Gathered Take();
  bool is_outdated() const { return sampler_->is_outdated(); }
  bool has_kernel_stacks() const { return sampler_->has_kernel_stacks(); }

 private:
  void Run(const std::stop_token& stop);
  // These two need mutex_.
  void Drain();
  void Keep(PerfRecord record);

  const std::unique_ptr<PerfSampler> sampler_;
  const Nanos period_;
  const bool samples_waits_;
  const size_t max_bytes_;

  std::mutex mutex_;
  PythonReader python_;
  WaitSampler waits_;
  Gathered gathered_;
  size_t bytes_ = 0;
  std::jthread thread_;
};

}  // namespace fleetprof::agent
