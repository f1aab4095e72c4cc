#pragma once

#include <memory>
#include <vector>

#include "ingest/log/kafka/options.h"
#include "ingest/log/log.h"

namespace fleetprof {

// The log on Kafka, with the topic in which workers announce themselves. Thread-safe.
class KafkaLog : public Log {
 public:
  // Fails if no broker answers or the topics do not exist.
  static absl::StatusOr<std::unique_ptr<KafkaLog>> Open(const KafkaOptions& options);

  virtual absl::Status Announce(const pb::WorkerAnnouncement& worker) = 0;
  virtual absl::Status Withdraw(const std::string& worker_id) = 0;
  // Alive or not.
  virtual absl::StatusOr<std::vector<pb::WorkerAnnouncement>> ReadWorkers() = 0;
  // Whether a reader that starts now would find just this announcement of the worker.
  virtual absl::StatusOr<bool> IsAnnounced(const pb::WorkerAnnouncement& worker) = 0;

  // Says when Kafka will have dropped a record that it received then.
  virtual absl::StatusOr<std::string> DescribeExpiry(Nanos receipt_ns) = 0;
};

}  // namespace fleetprof
