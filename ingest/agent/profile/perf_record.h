#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/time.h"
#include "ingest/agent/profile/python/python_stack.h"
#include "ingest/agent/profile/user_state.h"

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
  // By frame pointers, so it may skip frames or go astray.
  std::vector<uint64_t> user_stack;
  // Null for a thread of the kernel, or of a 32-bit program.
  std::unique_ptr<UserState> user;
  std::unique_ptr<PythonStack> python;
  // Not 0 in the sample of a thread that waits: the time that it stands for.
  Nanos waited = 0;
  // The thread's new name, the mapping's path, or the kernel's function in which it waits.
  std::string name;
  CodeRange range;
};

}  // namespace fleetprof::agent
