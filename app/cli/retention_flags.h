#pragma once

#include "app/flags/command.h"
#include "parse/retention/janitor.h"

namespace fleetprof {

// For a process that has a store.
Flags RetentionFlags();
// For one that may have the embedded log too.
Flags LogRetentionFlags();
absl::StatusOr<RetentionOptions> ReadRetentionOptions(const Arguments& arguments);

}  // namespace fleetprof
