// Reads and changes the settings of a topic that exists.
#pragma once

#include <map>
#include <string>

#include "ingest/log/kafka/client.h"

namespace fleetprof {

using TopicConfig = std::map<std::string, std::string>;

struct TopicDescription {
  // All that hold for it, and those of them that do not come from the broker.
  TopicConfig all;
  TopicConfig own;

  // -1 if it is not a number.
  int64_t Number(const std::string& key) const;
};

absl::StatusOr<TopicDescription> DescribeTopic(const KafkaClient& client, const std::string& topic);
// Replaces all its own settings.
absl::Status ConfigureTopic(const KafkaClient& client, const std::string& topic, const TopicConfig& own);

}  // namespace fleetprof
