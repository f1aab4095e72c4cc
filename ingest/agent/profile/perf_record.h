#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

namespace fleetprof::agent {

// Executable memory of a process.
struct CodeRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
};

// What the kernel says of a thread. Ids are 0 for one outside the agent's pid namespace.
struct PerfRecord {
  enum class Kind : uint8_t { kSample, kMapping, kRename, kExec, kFork, kExit };

  Kind kind = Kind::kSample;
  Nanos ts = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  // Of a fork.
  int32_t parent_pid = 0;
  int32_t parent_tid = 0;
  // Of a sample. Both stacks have the innermost frame first.
  uint32_t cpu = 0;
  std::vector<uint64_t> kernel_stack;
  std::vector<uint64_t> user_stack;
  // The thread's new name, or the mapping's path.
  std::string name;
  CodeRange range;
};

}  // namespace fleetprof::agent
