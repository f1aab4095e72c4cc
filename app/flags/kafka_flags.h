#pragma once

#include "app/flags/command.h"
#include "ingest/log/kafka/options.h"

namespace fleetprof {

// --brokers, --topic-prefix and -X.
Flags KafkaFlags();
absl::StatusOr<KafkaOptions> ReadKafkaOptions(const Arguments& arguments);

}  // namespace fleetprof
