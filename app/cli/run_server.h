// What serve, worker and query have in common.
#pragma once

#include "app/cli/shared_flags.h"
#include "app/server/service.h"

namespace fleetprof {

// For a process that has a store and a worker.
Flags WorkerFlags();
// Locks --data, and reads those flags.
absl::StatusOr<ServiceSpec> ReadWorkerSpec(const Arguments& arguments);

// Serves on --listen until SIGINT or SIGTERM. Prints its URL on stdout once it does.
absl::StatusOr<Exit> RunServer(const Arguments& arguments, ServiceSpec spec);

}  // namespace fleetprof
