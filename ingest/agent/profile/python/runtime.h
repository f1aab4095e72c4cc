#pragma once

#include "base/status.h"
#include "ingest/agent/profile/python/layout.h"
#include "ingest/agent/profile/python/python_stack.h"

namespace fleetprof::agent {

// The CPython in one process.
struct PythonRuntime {
  PythonLayout layout;
  // Of _PyRuntime.
  uint64_t address = 0;
  // Without frames.
  PythonStack interpreter;
};

// kNotFound if the process has none, or has gone. Any other failure says, for people, why its frames cannot be read.
absl::StatusOr<PythonRuntime> FindPythonRuntime(int32_t pid);

}  // namespace fleetprof::agent
