#pragma once

#include "query/sql/sql_engine.h"
#include "query/stacks/call_tree.h"

namespace fleetprof {

// Adds the types that a part has, and its stacks of the requested one, each below the name of its process.
absl::Status ReadStacks(const SqlEngine& engine, PartReader& part, const pb::StacksRequest& request,
                        const Watchdog& watchdog, CallTree& tree);

}  // namespace fleetprof
