#include "app/flags/kafka_flags.h"

namespace fleetprof {

Flags KafkaFlags() {
  return {{"brokers", "LIST", "Kafka brokers, as HOST:PORT,HOST:PORT."},
          {"topic-prefix", "NAME", "Starts the names of topics and groups.", KafkaOptions().topic_prefix},
          {"kafka", "KEY=VALUE", "A property for librdkafka; may be repeated.", "", Flag::Kind::kRepeated, "X"}};
}

absl::StatusOr<KafkaOptions> ReadKafkaOptions(const Arguments& arguments) {
  KafkaOptions options;
  FP_ASSIGN_OR_RETURN(options.brokers, arguments.Required("brokers"));
  FP_ASSIGN_OR_RETURN(options.topic_prefix, arguments.Required("topic-prefix"));
  if (arguments.Has("replica")) {
    FP_ASSIGN_OR_RETURN(options.replica, arguments.Required("replica"));
  }
  // One -X must not take away the config file's TLS.
  for (const std::string& property : arguments.OfEveryOrigin("kafka")) {
    const size_t equals = property.find('=');
    if (equals == std::string::npos) return UsageError("-X takes KEY=VALUE");
    const std::string key = property.substr(0, equals);
    std::erase_if(options.properties, [&](const auto& earlier) { return earlier.first == key; });
    options.properties.emplace_back(key, property.substr(equals + 1));
  }
  return options;
}

}  // namespace fleetprof
