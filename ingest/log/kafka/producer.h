#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>

#include "ingest/log/kafka/client.h"

namespace fleetprof {

// An idempotent producer that waits for acknowledgements. Thread-safe.
class KafkaProducer {
 public:
  struct Message {
    Partition partition = 0;
    std::string_view key;
    std::string_view value;
  };

  explicit KafkaProducer(KafkaOptions options) : options_(std::move(options)) {}

  // Returns once all in-sync replicas have every message, or with the first failure.
  absl::Status Send(const std::string& topic, std::span<const Message> messages);

  // For metadata requests. Made anew after a fatal error, which this librdkafka can raise on a mere disconnect.
  absl::StatusOr<std::shared_ptr<const KafkaClient>> client();

 private:
  struct Instance;
  absl::StatusOr<std::shared_ptr<Instance>> Current();
  absl::Status SendOnce(Instance& instance, const std::string& topic, std::span<const Message> messages);

  const KafkaOptions options_;
  std::mutex mutex_;
  std::condition_variable delivered_;
  std::shared_ptr<Instance> instance_;
};

}  // namespace fleetprof
