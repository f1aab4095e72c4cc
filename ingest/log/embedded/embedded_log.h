#pragma once

#include <filesystem>
#include <memory>

#include "ingest/log/log.h"

namespace fleetprof {

// A log of one partition and one replica, in a RocksDB of its own, for a service of one process. It must have one
// consumer at a time.
absl::StatusOr<std::unique_ptr<Log>> OpenEmbeddedLog(const std::filesystem::path& directory);

}  // namespace fleetprof
