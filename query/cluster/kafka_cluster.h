#pragma once

#include <mutex>
#include <optional>

#include "ingest/log/kafka/kafka_log.h"
#include "query/cluster/cluster.h"

namespace fleetprof {

// Finds the workers and the log's end through Kafka. While Kafka is down it goes on with the workers that it knows, and
// lets only some requests wait for a time-out. Thread-safe. The log must outlive it.
class KafkaCluster {
 public:
  // The credentials are for the calls to workers.
  KafkaCluster(KafkaLog& log, HttpCredentials credentials) : log_(log), credentials_(std::move(credentials)) {}

  // All that are announced, alive or not. One that has no proof of our token is in no replica, and is never called.
  absl::StatusOr<Nodes> FindNodes();
  absl::StatusOr<EndOffsets> ReadEndOffsets();

  // Also withdraws an earlier worker at its address, whose directory must have been replaced.
  absl::Status Announce(const pb::WorkerAnnouncement& worker);
  // The same, unless the topic has just this announcement.
  absl::Status StayAnnounced(const pb::WorkerAnnouncement& worker);
  // The loosest of `own` and those of all announced workers, so that no one worker can have the others' data deleted.
  absl::StatusOr<RetentionLimits> AgreeOnRetention(RetentionLimits own);
  absl::StatusOr<std::string> DescribeExpiry(Nanos receipt_ns) { return log_.DescribeExpiry(receipt_ns); }
  absl::Status Withdraw(const std::string& worker_id);

 private:
  absl::Status RecentFailure();
  absl::Status Refresh();

  KafkaLog& log_;
  const HttpCredentials credentials_;
  std::mutex refresh_mutex_;
  std::mutex mutex_;
  absl::Status failure_;
  bool has_failed_slowly_ = false;
  Nanos next_attempt_ = 0;
  std::optional<Nodes> nodes_;
};

}  // namespace fleetprof
