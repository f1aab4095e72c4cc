#pragma once

#include <map>

#include "base/status.h"
#include "ingest/machine/process_identity.h"
#include "proto/hiprofiler/memory.pb.h"
#include "proto/hiprofiler/samplers.pb.h"

namespace fleetprof::agent {

// The processes of a machine, as hiprofiler's messages hold them. A scan reads a process's stat if it has run, and
// its other files if that shows activity; otherwise only every few scans.
class ProcessTable {
 public:
  enum File : uint8_t { kStat, kStatus, kIo, kOomScore, kRollup };
  struct Entry {
    pb::ProcessList::Process identity;
    bool identity_changed = false;
    hiprofiler::ProcessData::Process usage;
    // Without a pid if the process has no memory of its own, or it could not be read.
    hiprofiler::MemoryData::Process memory;
    bool is_chosen = false;
    bool was_denied = false;
    Nanos cpu_clock = -1;
    int64_t cpu_ticks = 0;
    uint64_t activity = 0;
    uint64_t scan = 0;
    uint64_t last_run = 0;
    // Of a process that keeps running, by File.
    std::vector<Descriptor> open_files;
  };

  // PSS makes the kernel walk a process's page tables.
  ProcessTable(std::string root, ProcessFilter filter, bool read_pss);

  absl::Status Scan();

  // By pid.
  std::map<int32_t, Entry>& entries() { return entries_; }
  // Of the last scan.
  uint32_t unreadable() const { return unreadable_; }

 private:
  // False if the process has gone.
  bool Update(int32_t pid, int64_t machine_ticks, Entry& entry);
  bool ReadDetails(const ProcessStat& stat, Entry& entry);
  bool ReadStatus(Entry& entry);
  std::optional<std::string_view> ReadOwn(File file, Entry& entry);

  const std::string root_;
  const ProcessFilter filter_;
  const bool read_pss_;
  const bool has_our_pids_;
  ProcessIdentifier identifier_;
  FileReader reader_;
  std::string path_;
  std::map<int32_t, Entry> entries_;
  uint64_t scan_ = 0;
  int64_t machine_ticks_ = 0;
  Nanos previous_scan_ts_ = 0;
  uint32_t unreadable_ = 0;
  size_t with_open_files_ = 0;
};

}  // namespace fleetprof::agent
