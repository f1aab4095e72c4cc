#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "parse/worker/membership.h"

namespace fleetprof {

struct WorkerOptions {
  SealPolicy seals;
  // 0 means one for each core.
  size_t threads = 0;
  // Called on the worker's thread whenever its group has rebalanced.
  std::function<absl::Status()> on_assigned = [] { return absl::OkStatus(); };
  // While this fails, the worker keeps its partitions but reads nothing. It must be quick and thread-safe.
  std::function<absl::Status()> check_room = [] { return absl::OkStatus(); };
  // If set, it must outlive the worker, which sets its records aside.
  const FatalRecords* fatal_records = nullptr;
};

// Decodes its share of a log into a store, on threads of its own, until it is destroyed. After any failure it drops
// what is open, joins again and goes on from the committed offsets. Thread-safe. The log and store must outlive it.
class Worker {
 public:
  Worker(Log& log, Store& store, WorkerOptions options);

  pb::Progress progress() const;
  pb::WorkerCounters counters() const;
  // The failure that made it start over, until it has read for a while without another.
  absl::Status health() const;
  // That, or why else it is not at work.
  absl::Status readiness() const;

  // Of the partitions that it reads.
  absl::Status AcknowledgeLosses();
  // Beside live ingest; one request at a time.
  absl::StatusOr<pb::RebuildReply> Rebuild(const pb::RebuildRequest& request);
  // Hands its partitions to its peers, for as long as the process lives. Its store then gains no more parts.
  absl::Status Leave(Nanos timeout);
  bool is_leaving() const { return leaving_; }

 private:
  void Run(const std::stop_token& stop);
  absl::Status Stay(const std::stop_token& stop);
  void AddCounters(const pb::WorkerCounters& added);

  Log& log_;
  Store& store_;
  const WorkerOptions options_;
  Pipeline pipeline_;
  std::atomic<bool> leaving_ = false;
  std::mutex rebuild_mutex_;

  // Keeps the membership from ending while another thread uses it.
  mutable std::shared_mutex membership_mutex_;
  Membership* membership_ = nullptr;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  pb::WorkerCounters counters_;
  absl::Status last_failure_;
  bool has_left_ = false;
  std::jthread thread_;
};

}  // namespace fleetprof
