#pragma once

#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/builtin_plugin.h"

namespace fleetprof::agent {

// A plugin that writes nothing itself, and posts what it reads to the board.
class GpuSource : public BuiltinPlugin {
 public:
  GpuSource(std::string name, SharedBoard board) : name_(std::move(name)), board_(std::move(board)) {}

 private:
  // Finds the GPUs, and says which. kNotFound if there are none.
  virtual absl::StatusOr<std::string> Find() = 0;
  virtual absl::StatusOr<GpuReadings> Read() = 0;

  absl::StatusOr<std::string> Open() final {
    absl::StatusOr<std::string> found = Find();
    if (found.ok()) board_->Expect(name_);
    return found;
  }

  absl::Status Poll() final {
    FP_ASSIGN_OR_RETURN(GpuReadings readings, Read());
    // What was read around a call that blocked would be stamped with the wrong time.
    if (!writer().is_abandoned()) board_->Post(name_, std::move(readings));
    return absl::OkStatus();
  }

  const std::string name_;
  const SharedBoard board_;
};

}  // namespace fleetprof::agent
