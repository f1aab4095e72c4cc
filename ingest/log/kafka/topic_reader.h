#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "ingest/log/kafka/client.h"

namespace fleetprof {

// Reads stretches of topics, outside any group. Thread-safe; reads do not wait for each other.
class TopicReader {
 public:
  explicit TopicReader(KafkaOptions options) : options_(std::move(options)) {}

  // Returns whether to go on. An empty value is a tombstone.
  using Visitor = std::function<absl::StatusOr<bool>(const rd_kafka_message_t& message)>;

  struct Position {
    // Where to go on.
    Offset next = 0;
    // What the partition held as the read began.
    Offset oldest = 0;
    Offset end = 0;
  };
  // Visits the messages that the partition has from `begin` to before `end`, and at most up to where it ended at the
  // call.
  absl::StatusOr<Position> Read(const std::string& topic, Partition partition, Offset begin, Offset end,
                                const Visitor& visit);
  // For the compacted topics. If the topic ends before `begin` it was made anew, and is read from its start.
  absl::StatusOr<Offset> ReadToEnd(const std::string& topic, Partition partition, Offset begin, const Visitor& visit);

 private:
  absl::StatusOr<std::unique_ptr<KafkaClient>> TakeClient();

  const KafkaOptions options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<KafkaClient>> idle_;
};

}  // namespace fleetprof
