#include "app/cli/shared_flags.h"

namespace fleetprof {

Flags Join(std::initializer_list<Flags> groups) {
  Flags all;
  for (const Flags& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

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
  for (const std::string& property : arguments.All("kafka")) {
    const size_t equals = property.find('=');
    if (equals == std::string::npos) return UsageError("-X takes KEY=VALUE");
    options.properties.emplace_back(property.substr(0, equals), property.substr(equals + 1));
  }
  return options;
}

Flags DecodeFlags() {
  return {{"memory-mb", "N", "The store's memory budget, in MiB.",
           std::to_string(StoreOptions().memory_budget_bytes >> 20)},
          {"threads", "N", "Threads that decode; 0 is one for each core.", "0"}};
}

absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("memory-mb", 1, 1 << 24));
  return StoreOptions{.memory_budget_bytes = static_cast<size_t>(megabytes) << 20};
}

absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments) { return arguments.Int("threads", 0, 1024); }

}  // namespace fleetprof
