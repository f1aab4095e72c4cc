#include "query/cluster/kafka_cluster.h"

#include <algorithm>

#include "query/cluster/worker_proof.h"

namespace fleetprof {

absl::Status KafkaCluster::RecentFailure() {
  const std::lock_guard lock(mutex_);
  return SteadyNow() < next_attempt_ ? failure_ : absl::OkStatus();
}

absl::StatusOr<EndOffsets> KafkaCluster::ReadEndOffsets() {
  const Nanos start = SteadyNow();
  std::unique_lock lock(mutex_);
  if (start < next_attempt_) return failure_;
  // One caller finds out whether Kafka is back, so that the others do not take up every thread.
  if (has_failed_slowly_) next_attempt_ = INT64_MAX;
  lock.unlock();
  absl::StatusOr<EndOffsets> ends = log_.ReadEndOffsets();
  const Nanos taken = SteadyNow() - start;
  lock.lock();
  failure_ = ends.status();
  has_failed_slowly_ = !ends.ok() && taken > kSecond;
  // A failure that comes at once, as during an election, costs nothing to meet again.
  next_attempt_ = ends.ok() ? 0 : SteadyNow() + (taken / 2);
  return ends;
}

absl::Status KafkaCluster::Refresh() {
  FP_RETURN_IF_ERROR(RecentFailure());
  FP_ASSIGN_OR_RETURN(std::vector<pb::WorkerAnnouncement> workers, log_.ReadWorkers());
  const std::lock_guard lock(mutex_);
  const Nodes before = nodes_.value_or(Nodes());
  nodes_.emplace();
  for (pb::WorkerAnnouncement& worker : workers) {
    const bool is_proven = !credentials_.token || ProvesToken(worker, credentials_.token->Current());
    worker.clear_proofs();
    if (!is_proven) worker.clear_replica();
    if (worker.replica().empty()) {
      nodes_->push_back(MakeUnprovenNode(worker));
      continue;
    }
    const auto same = std::ranges::find(before, worker.SerializeAsString(),
                                        [](const auto& node) { return node->worker().SerializeAsString(); });
    nodes_->push_back(same != before.end() ? *same : MakeRemoteNode(worker, credentials_));
  }
  return absl::OkStatus();
}

absl::StatusOr<Nodes> KafkaCluster::FindNodes() {
  // While another request is asking Kafka, the last list will do.
  std::unique_lock refreshing(refresh_mutex_, std::try_to_lock);
  if (const std::lock_guard lock(mutex_); !refreshing && nodes_) return *nodes_;
  absl::Status refreshed = Refresh();
  const std::lock_guard lock(mutex_);
  if (!nodes_) return refreshed;
  return *nodes_;
}

absl::Status KafkaCluster::Announce(const pb::WorkerAnnouncement& worker) {
  FP_RETURN_IF_ERROR(log_.Announce(worker));
  FP_ASSIGN_OR_RETURN(const std::vector<pb::WorkerAnnouncement> workers, log_.ReadWorkers());
  for (const pb::WorkerAnnouncement& other : workers) {
    if (other.url() == worker.url() && other.id() != worker.id()) FP_RETURN_IF_ERROR(log_.Withdraw(other.id()));
  }
  return absl::OkStatus();
}

absl::Status KafkaCluster::StayAnnounced(const pb::WorkerAnnouncement& worker) {
  FP_RETURN_IF_ERROR(RecentFailure());
  FP_ASSIGN_OR_RETURN(const bool is_announced, log_.IsAnnounced(worker));
  // Not Announce: two workers that are given one address would withdraw each other for ever.
  return is_announced ? absl::OkStatus() : log_.Announce(worker);
}

absl::StatusOr<RetentionLimits> KafkaCluster::AgreeOnRetention(RetentionLimits own) {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::WorkerAnnouncement> workers, log_.ReadWorkers());
  for (const pb::WorkerAnnouncement& worker : workers) own = own.Loosest({worker.retain_ns(), worker.retain_bytes()});
  return own;
}

absl::Status KafkaCluster::Withdraw(const std::string& worker_id) { return log_.Withdraw(worker_id); }

}  // namespace fleetprof
