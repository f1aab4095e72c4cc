#pragma once

#include <string>
#include <utility>
#include <vector>

namespace fleetprof {

struct KafkaOptions {
  std::string brokers;
  // Lets several installations share one Kafka.
  std::string topic_prefix = "fleetprof";
  std::string replica = "default";
  // For librdkafka; they override ours.
  std::vector<std::pair<std::string, std::string>> properties;

  // For a log that is only written to.
  std::string other_segments_topic;

  std::string segments_topic() const {
    return other_segments_topic.empty() ? topic_prefix + ".segments" : other_segments_topic;
  }
  std::string ended_topic() const { return topic_prefix + ".ended"; }
  std::string workers_topic() const { return topic_prefix + ".workers"; }
  std::string group() const { return topic_prefix + "." + replica; }
};

}  // namespace fleetprof
