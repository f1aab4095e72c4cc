#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace fleetprof::agent {

struct PythonFunction {
  std::string name;
  std::string file;
};

// What one thread of CPython was running.
struct PythonStack {
  struct Frame {
    std::shared_ptr<const PythonFunction> function;
    int line = 0;
    // It is the outermost of those that one call of the evaluation loop runs.
    bool is_entry = true;
  };

  // Innermost first.
  std::vector<Frame> frames;
  // The interpreter's file, and where the process has its evaluation loop.
  uint64_t inode = 0;
  uint64_t loop_start = 0;
  uint64_t loop_end = 0;
};

}  // namespace fleetprof::agent
