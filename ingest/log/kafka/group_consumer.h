#pragma once

#include <memory>

#include "ingest/log/kafka/options.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Joins the replica's consumer group on the segments topic.
absl::StatusOr<std::unique_ptr<LogConsumer>> JoinKafkaGroup(const KafkaOptions& options,
                                                            LogConsumer::Listener& listener);

}  // namespace fleetprof
