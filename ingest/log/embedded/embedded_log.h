#pragma once

#include <filesystem>
#include <memory>

#include "ingest/log/log.h"

namespace fleetprof {

// A log of one partition and one replica, in a RocksDB of its own, for a service of one process. It must have one
// consumer at a time. Pages leave out a record that cannot be read.
class EmbeddedLog : public Log {
 public:
  // Drops the oldest records that are over a limit and frees their space, but none from the committed offset on. One
  // call at a time; it is cheap while there is little to drop.
  virtual absl::Status Trim(const RetentionLimits& limits) = 0;

  // Erases the records and entries of the sessions that an operator has deleted, and rewrites the files that held them.
  // It reads the log from their start, and is cheap while there are none.
  virtual absl::Status EraseDeleted() = 0;

  // Makes a new directory with the log as it is now, which shares its files by hard links. From before `meanwhile`
  // until then, all writes wait.
  virtual absl::Status Checkpoint(const std::filesystem::path& directory,
                                  const std::function<absl::Status()>& meanwhile) = 0;

  // Reads every file, and describes those that are damaged.
  virtual std::vector<std::string> VerifyFiles() = 0;
  // The first that was met.
  virtual absl::Status damage() const = 0;
  virtual uint64_t SizeOnDisk() const = 0;
};

// Refuses a log of a newer format, and leaves it untouched.
absl::StatusOr<std::unique_ptr<EmbeddedLog>> OpenEmbeddedLog(const std::filesystem::path& directory,
                                                             bool read_only = false);

}  // namespace fleetprof
