#pragma once

#include <string>
#include <vector>

#include "app/flags/command.h"

namespace fleetprof {

// Both add values for the flags of `command`, and fail with a UsageError.

// Top-level keys serve every command that has the flag; a table named after a command serves that one. A key that no
// command knows is an error.
absl::Status ReadConfigFile(const std::string& path, const Command& command, const std::vector<Command>& all,
                            Arguments& arguments);

// FLEETPROF_DATA for --data. Repeated flags are separated by commas.
absl::Status ReadEnvironment(const Command& command, Arguments& arguments);

}  // namespace fleetprof
