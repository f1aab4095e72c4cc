#pragma once

#include <string>

#include "base/files.h"

namespace fleetprof {

// Writes what `fill` gives to the file of --output, durably, and says so; or for "-" to standard output. A file that is
// there stays as it is until the new one is whole.
absl::Status WriteOutput(const std::string& path, mode_t mode, const FileFiller& fill);

}  // namespace fleetprof
