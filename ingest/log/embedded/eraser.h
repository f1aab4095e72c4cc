#pragma once

#include <mutex>

#include "ingest/log/embedded/log_database.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Takes deleted sessions out of the embedded log. A record keeps its offset and receipt time, and loses the rest. Work
// that a kill cuts short is finished by the next call of EraseDeleted. Thread-safe. The references must outlive it.
class Eraser {
 public:
  Eraser(Log& log, LogDatabase& database) : log_(log), database_(database) {}

  // Files hold the old bytes until the next EraseDeleted.
  absl::Status Erase(std::span<const Offset> offsets);
  absl::Status EraseDeleted();

 private:
  // For each session's key, the offset of its deletion.
  using Deletions = std::map<std::string, Offset>;

  absl::Status EraseSessions(const Deletions& deletions, Offset from);
  absl::Status RewriteStaleFiles();

  Log& log_;
  LogDatabase& database_;
  // For EraseDeleted, which may take minutes.
  std::mutex run_mutex_;
  // Guards the key kStaleFrom, and counts the erasures that have set it.
  std::mutex stale_mutex_;
  uint64_t erasures_ = 0;
};

}  // namespace fleetprof
