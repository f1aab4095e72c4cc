#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "ingest/log/kafka/client.h"

namespace fleetprof {

// Reads the compacted topics, outside any group. Thread-safe.
class TopicReader {
 public:
  explicit TopicReader(KafkaOptions options) : options_(std::move(options)) {}

  // An empty value is a tombstone.
  using Visitor = std::function<absl::Status(std::string_view key, std::string_view value)>;

  // Visits the messages from `from` on, at least up to the last one acknowledged before the call. Returns the offset
  // at which to go on.
  absl::StatusOr<Offset> ReadToEnd(const std::string& topic, Partition partition, Offset from, const Visitor& visit);

 private:
  absl::StatusOr<Offset> ReadAssigned(const std::string& topic, Offset end, const Visitor& visit);

  const KafkaOptions options_;
  std::mutex mutex_;
  std::unique_ptr<KafkaClient> client_;
};

}  // namespace fleetprof
