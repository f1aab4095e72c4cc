#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <unordered_map>

#include "ingest/agent/profile/perf_record.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

// One call of mmap, which children share with their parent.
struct MappedCode {
  CodeRange range;
  // Empty if no file or name is behind it.
  std::string path;
  // The same for all mappings of one file.
  uint64_t key = 0;
  // For the symboliser: when to open its file again.
  Nanos check_at = 0;
  bool was_opened = false;
};

struct SampledProcess {
  // What later mappings have left of one.
  struct Piece {
    uint64_t end = 0;
    std::shared_ptr<MappedCode> code;
  };
  // For the symboliser.
  struct Jit {
    // 0 until they were read. The pid is the one in its own namespace.
    int64_t own_pid = 0;
    int64_t uid = 0;
    uint64_t key = 0;
    Nanos check_at = 0;
  };

  int32_t pid = 0;
  // 0 if unknown.
  int32_t parent = 0;
  // By start.
  std::map<uint64_t, Piece> pieces;
  absl::flat_hash_map<int32_t, std::string> thread_names;
  // Its fork or last exec; 0 if that was before the records.
  Nanos began = 0;
  Nanos seen = 0;
  bool has_exited = false;
  Jit jit;

  // Null if it has no code there.
  MappedCode* Find(uint64_t address) const;
  void Map(const CodeRange& range, std::string_view path);
};

// The names and mappings of processes as of the last record, so also of those that have gone since. A process that is
// older than the records is read from /proc when it is first needed.
class SampledProcesses {
 public:
  // For all but samples, in order of time.
  void Apply(const PerfRecord& record);
  // Valid until Tidy or Forget.
  SampledProcess& Of(int32_t pid, int32_t tid, Nanos ts);
  // Empty if unknown.
  std::string ThreadName(SampledProcess& process, int32_t tid);
  std::string ProcessName(SampledProcess& process);

  // Drops those that have exited, and past a limit those that were not seen for longest.
  void Tidy(Nanos now);
  // For when records were lost.
  void Forget() { processes_.clear(); }

 private:
  void Fork(const PerfRecord& record);

  FileReader reader_;
  std::unordered_map<int32_t, SampledProcess> processes_;
};

}  // namespace fleetprof::agent
