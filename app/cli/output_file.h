#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

using ByteSink = std::function<absl::Status(std::string_view)>;

// Writes what `fill` gives to `partial`, which must not exist, and once that is durable renames it. Gives the size.
absl::StatusOr<uint64_t> WriteThenRename(const std::string& partial, const std::string& path, mode_t mode,
                                         const std::function<absl::Status(const ByteSink&)>& fill);

// Writes what `fill` gives to the file of --output, durably, and says so; or for "-" to standard output. A file that is
// there stays as it is until the new one is whole.
absl::Status WriteOutput(const std::string& path, mode_t mode,
                         const std::function<absl::Status(const ByteSink&)>& fill);

}  // namespace fleetprof
