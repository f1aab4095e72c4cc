#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/log/kafka/options.h"
#include "proto/time.h"

namespace fleetprof {

struct TopicSettings {
  // Unset means that of an existing segments topic, or else 12.
  std::optional<int> partitions;
  // -1 takes the broker's default.
  int replication_factor = -1;
  Nanos retention = 0;
};

struct CreatedTopic {
  std::string name;
  int partitions = 0;
  bool existed = false;
};

// Creates those of the three topics that are missing, and waits until they can be used. Fails if one exists with
// another number of partitions.
absl::StatusOr<std::vector<CreatedTopic>> CreateTopics(const KafkaOptions& options, const TopicSettings& settings);

}  // namespace fleetprof
