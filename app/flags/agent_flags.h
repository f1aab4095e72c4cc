// The flags of fleetprof-agent that `serve --agent` has too.
#pragma once

#include "app/flags/command.h"
#include "ingest/agent/agent.h"

namespace fleetprof {

Flags AgentFlags();
// All but where the data goes. Fails with a UsageError.
absl::StatusOr<agent::AgentOptions> ReadAgentOptions(const Arguments& arguments);

}  // namespace fleetprof
