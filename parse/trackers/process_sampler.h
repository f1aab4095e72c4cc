#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "parse/trackers/process_tracker.h"

namespace fleetprof {

// For plugins that list processes at intervals, and keep a `State` for each. They never see an exit, so without a start
// time a pid counts as used again when it comes back after an absence under another name.
template <typename State>
class ProcessSampler {
 public:
  struct Entry {
    Ipid ipid = kNull;
    // The name that this plugin last saw; true in `renamed` if that is news.
    std::string name;
    bool renamed = false;
    uint64_t last_list = 0;
    State state{};
  };

  explicit ProcessSampler(ProcessTracker& processes) : processes_(processes) {}

  void BeginList() { ++list_; }

  // Valid until the next call. A new process comes with a fresh state.
  Entry& See(int32_t pid, std::string_view name) {
    name = CutText(name, PartWriter::kMaxNameBytes);
    Entry& entry = entries_[pid];
    const bool other_name = !name.empty() && entry.name != name;
    if (entry.ipid == kNull || !processes_.IsCurrent(entry.ipid)) {
      entry = {.ipid = processes_.Process(pid)};
    } else if (other_name && !entry.name.empty() && entry.last_list + 1 < list_ && !processes_.HasStart(entry.ipid)) {
      entry = {.ipid = processes_.ReusePid(pid)};
    }
    entry.renamed = other_name || (entry.name.empty() && !name.empty());
    if (entry.renamed) entry.name = name;
    entry.last_list = list_;
    return entry;
  }

  size_t memory_bytes() const { return entries_.capacity() * sizeof(Entry); }

 private:
  ProcessTracker& processes_;
  absl::flat_hash_map<int32_t, Entry> entries_;
  uint64_t list_ = 0;
};

}  // namespace fleetprof
