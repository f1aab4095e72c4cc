#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ingest/log/kafka/options.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Kafka if that is set, or else the server at `url`.
struct Destination {
  std::string url;
  // For HTTPS; empty for the system's authorities.
  std::string ca_file;
  std::string token_file;
  std::optional<KafkaOptions> kafka;
};

// The same for the usual spellings of one destination. It starts with "kafka " or "http ", and has no secret.
std::string NameOfDestination(const Destination& destination);

// Connects on first use, so that a producer can start during an outage, and makes one attempt at each Append. Fails
// only for settings that can never work.
absl::StatusOr<std::shared_ptr<LogWriter>> OpenDestination(const Destination& destination);

}  // namespace fleetprof
