#pragma once

#include <filesystem>

#include "base/status.h"
#include "base/text.h"

namespace fleetprof {

// The disk of a data directory. Ingest stops before it is full, since RocksDB needs room even to delete. Thread-safe.
struct DiskSpace {
  std::filesystem::path directory;
  uint64_t min_free_bytes = 0;

  // Nothing if the file system does not say.
  std::optional<uint64_t> FreeBytes() const {
    std::error_code error;
    const std::filesystem::space_info space = std::filesystem::space(directory, error);
    return error || space.capacity == 0 ? std::nullopt : std::optional(space.available);
  }

  absl::Status CheckRoom() const {
    if (FreeBytes().value_or(min_free_bytes) >= min_free_bytes) return absl::OkStatus();
    return Error(Code::kUnavailable,
                 "the server's disk is nearly full: it takes no data until {} MiB are free (--min-free-mb)",
                 min_free_bytes >> 20);
  }
};

}  // namespace fleetprof
