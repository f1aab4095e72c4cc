#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <set>

#include "ingest/agent/profile/perf_record.h"
#include "ingest/agent/profile/process_memory.h"
#include "ingest/agent/profile/python/runtime.h"

namespace fleetprof::agent {

// Reads the Python frames of sampled threads from their memory, without pausing them. For one thread.
class PythonReader {
 public:
  // For all records, in order. Gives a sample its `python`, unless it is too old for the frames to be still its own.
  void Observe(PerfRecord& record);
  // For when records were lost.
  void Forget() { processes_.clear(); }

  // Why some interpreters' frames are not read.
  const std::set<std::string>& reasons() const { return reasons_; }

 private:
  struct Process {
    PythonRuntime runtime;
    // Each thread's PyThreadState, when it was last sampled.
    absl::flat_hash_map<int32_t, uint64_t> thread_states;
  };
  struct CodeObject {
    // Another object may take the place of one that was freed. These tell them apart.
    std::array<uint64_t, 4> identity{};
    std::shared_ptr<const PythonFunction> function;
    std::string lines;
  };

  // Null if it runs no Python that can be read.
  Process* ProcessOf(int32_t pid);
  // The bytes of its PyThreadState; empty if it has none.
  static std::string ReadThreadState(const ProcessMemory& memory, Process& process, const PerfRecord& sample);
  std::unique_ptr<PythonStack> ReadStack(Process& process, const PerfRecord& sample);
  std::optional<PythonStack::Frame> ReadFrame(const ProcessMemory& memory, const PythonLayout& layout, int32_t pid,
                                              std::string_view frame);

  absl::flat_hash_map<int32_t, std::unique_ptr<Process>> processes_;
  // By pid and address.
  absl::flat_hash_map<std::pair<int32_t, uint64_t>, CodeObject> code_;
  size_t code_bytes_ = 0;
  std::set<std::string> reasons_;
};

}  // namespace fleetprof::agent
