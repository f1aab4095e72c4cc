// The flags with which serve, worker and query decide whom they answer, and how much they take.
#pragma once

#include "app/flags/command.h"
#include "app/server/access/access.h"
#include "app/server/transport/server_limits.h"

namespace fleetprof {

// With the CredentialFlags, for their calls to workers.
Flags AccessFlags();

// Both fail with a UsageError.
absl::StatusOr<AccessOptions> ReadAccessOptions(const Arguments& arguments);
absl::StatusOr<ServerLimits> ReadServerLimits(const Arguments& arguments);

}  // namespace fleetprof
