// What serve, worker and query have in common.
#pragma once

#include "app/cli/access_flags.h"
#include "app/cli/shared_flags.h"
#include "app/server/service.h"
#include "ingest/agent/agent.h"

namespace fleetprof {

// For a process that has a store and a worker. They include AccessFlags.
Flags WorkerFlags();
// Locks --data, and reads those flags.
absl::StatusOr<ServiceSpec> ReadWorkerSpec(const Arguments& arguments);

// For one that shows the devices in /metrics.
Flags MetricsFlags();
absl::StatusOr<MetricsOptions> ReadMetricsOptions(const Arguments& arguments);

// Serves on --listen as the AccessFlags say, until SIGINT or SIGTERM. Prints its URL on stdout once it does.
// An agent, if one is given, writes straight to the service's log.
absl::StatusOr<Exit> RunServer(const Arguments& arguments, ServiceSpec spec,
                               std::optional<agent::AgentOptions> own_agent = {});

}  // namespace fleetprof
