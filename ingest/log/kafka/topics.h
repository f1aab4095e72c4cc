#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "ingest/log/kafka/topic_config.h"

namespace fleetprof {

struct TopicSettings {
  // Unset means that of the topics that exist, or else 12.
  std::optional<int> partitions;
  // Unset means 3, or as many as there are brokers.
  std::optional<int> replication_factor;
  // Unset means that of the topic that exists, or else 7 days.
  std::optional<Nanos> retention;
};

struct CreatedTopic {
  std::string name;
  int partitions = 0;
  // 0 if it is new.
  int partitions_before = 0;
  int copies = 0;
  // Set if it has fewer copies than a new topic would get.
  std::optional<int> wanted_copies;
  // Of a topic that existed.
  TopicConfig changed;
};

// Creates those of the three topics that are missing, adds partitions to those that have too few, corrects the
// settings that would lose data, and waits until they can be used. Fails if one has more partitions.
absl::StatusOr<std::vector<CreatedTopic>> CreateTopics(const KafkaOptions& options, const TopicSettings& settings);

// Waits likewise.
absl::Status GrowTopic(const KafkaClient& client, const std::string& topic, int partitions);

}  // namespace fleetprof
