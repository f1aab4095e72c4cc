#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "parse/worker/partition_reader.h"
#include "parse/worker/pipeline.h"

namespace fleetprof {

struct WorkerOptions {
  SealPolicy seals;
  // 0 means one for each core.
  size_t threads = 0;
};

// Decodes its share of a log into a store, on threads of its own, until it is destroyed. After any failure it drops
// what is open, joins again and goes on from the committed offsets. Thread-safe. The log and store must outlive it.
class Worker {
 public:
  Worker(Log& log, Store& store, const WorkerOptions& options);

  pb::Progress progress() const;
  pb::WorkerCounters counters() const;
  // The failure that made it start over, until it has read for a while without another.
  absl::Status health() const;

 private:
  class Membership;

  void Run(const std::stop_token& stop);
  void SetHealth(absl::Status health);
  void AddCounters(const pb::WorkerCounters& added);

  Log& log_;
  Store& store_;
  const WorkerOptions options_;
  Pipeline pipeline_;

  mutable std::mutex mutex_;
  // Only the consuming thread changes it.
  std::map<Partition, std::unique_ptr<PartitionReader>> readers_;
  pb::WorkerCounters counters_;
  absl::Status health_;
  std::jthread thread_;
};

}  // namespace fleetprof
