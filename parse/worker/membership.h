#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "parse/worker/partition_reader.h"
#include "parse/worker/record_job.h"

namespace fleetprof {

// One stay of a worker in its group, from joining to the first failure. Destroying it abandons its open parts.
class Membership final : private LogConsumer::Listener {
 public:
  // All must outlive it, and the functions must be thread-safe.
  struct Setup {
    Log& log;
    Store& store;
    Pipeline& pipeline;
    SealPolicy seals;
    std::function<void(const pb::WorkerCounters& added)> count;
    // Called with each assignment, even an empty one.
    std::function<absl::Status()> on_assigned;
    // Nothing is read while it fails.
    std::function<absl::Status()> check_room;
    // Set to make it leave for good, once nothing that is open depends on this worker.
    const std::atomic<bool>& leaving;
    // May be null.
    const FatalRecords* fatal_records;
  };

  explicit Membership(Setup setup) : setup_(std::move(setup)) {}
  ~Membership() override;

  // Returns OK when it is stopped or has left.
  absl::Status Consume(const std::stop_token& stop);

  // These are thread-safe.
  pb::Progress progress() const;
  // On the steady clock: when it was first assigned partitions, if it has been.
  std::optional<Nanos> joined_at() const;
  absl::Status AcknowledgeLosses();

 private:
  absl::StatusOr<std::vector<Offset>> OnAssigned(std::span<const Assignment> assignments) override;
  void OnRevoked() override;
  absl::Status OnMessage(LogMessage message) override;

  absl::Status Take(const Assignment& assignment);
  void Drop(const std::function<bool(Partition)>& is_unwanted);
  // Has the readers do so after the records that they were given.
  void Settle();
  // Returns once all that was read is applied and settled.
  absl::Status Finish();
  absl::Status Upkeep(LogConsumer& consumer);
  absl::Status Commit(LogConsumer& consumer, bool even_if_unchanged);
  absl::StatusOr<bool> PrepareToLeave();
  std::map<Partition, std::shared_ptr<PartitionHistory>> OwnedHistories() const;
  absl::Status CheckTopicIsTheSame() const;

  const Setup setup_;
  FirstFailure failure_;
  std::map<Partition, Offset> committed_;
  Nanos next_full_commit_ = 0;

  // Only the consuming thread changes these.
  mutable std::mutex mutex_;
  // A reader outlives a revocation, and goes on where it was if its partition comes back. What it has read stays true.
  std::map<Partition, std::unique_ptr<PartitionReader>> readers_;
  std::map<Partition, std::shared_ptr<PartitionHistory>> histories_;
  bool is_assigned_ = false;
  std::optional<Nanos> joined_at_;

  // On a thread of its own, since it waits for every broker.
  std::future<absl::Status> topic_check_;
};

}  // namespace fleetprof
