#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/log/kafka/client.h"
#include "proto/time.h"

namespace fleetprof {

struct TopicSettings {
  // Unset means that of the topics that exist, or else 12.
  std::optional<int> partitions;
  // -1 takes the broker's default.
  int replication_factor = -1;
  Nanos retention = 0;
};

struct CreatedTopic {
  std::string name;
  int partitions = 0;
  // 0 if it is new.
  int partitions_before = 0;
};

// Creates those of the three topics that are missing, adds partitions to those that have too few, and waits until they
// can be used. Fails if one has more.
absl::StatusOr<std::vector<CreatedTopic>> CreateTopics(const KafkaOptions& options, const TopicSettings& settings);

// Waits likewise.
absl::Status GrowTopic(const KafkaClient& client, const std::string& topic, int partitions);

}  // namespace fleetprof
