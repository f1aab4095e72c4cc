#pragma once

#include "app/flags/command.h"
#include "base/http/credentials.h"

namespace fleetprof {

// --token-file and --ca-file, for every command that calls a server or a worker.
Flags CredentialFlags();
// Fails with a UsageError.
absl::StatusOr<HttpCredentials> ReadCredentials(const Arguments& arguments);

}  // namespace fleetprof
