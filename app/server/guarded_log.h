#pragma once

#include <memory>

#include "ingest/log/log.h"
#include "parse/retention/disk_space.h"

namespace fleetprof {

// What producers write to: it refuses their records while the log's disk is nearly full. Seals and deletions go past
// it.
class GuardedLog final : public LogWriter {
 public:
  GuardedLog(std::shared_ptr<LogWriter> log, DiskSpace disk) : log_(std::move(log)), disk_(std::move(disk)) {}

  absl::Status Append(std::span<const OutgoingRecord> records) override {
    FP_RETURN_IF_ERROR(disk_.CheckRoom());
    return log_->Append(records);
  }

 private:
  const std::shared_ptr<LogWriter> log_;
  const DiskSpace disk_;
};

}  // namespace fleetprof
