#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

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

  void BeginList() {
    ++list_;
    next_ = 0;
  }

  // Valid until the next call. A new process comes with a fresh state.
  Entry& See(int32_t pid, std::string_view name) {
    if (name.size() > PartWriter::kMaxNameBytes) name = CutText(name, PartWriter::kMaxNameBytes);
    Entry& entry = EntryOf(pid);
    const bool other_name = !name.empty() && !SameText(entry.name, name);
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

  size_t memory_bytes() const { return entries_.capacity() * (sizeof(Entry) + 24); }

 private:
  // Most lists have the order of the one before.
  Entry& EntryOf(int32_t pid) {
    if (next_ >= entries_.size() || entries_[next_].first != pid) {
      next_ = places_.try_emplace(pid, entries_.size()).first->second;
      if (next_ == entries_.size()) entries_.emplace_back().first = pid;
    }
    return entries_[next_++].second;
  }

  ProcessTracker& processes_;
  std::vector<std::pair<int32_t, Entry>> entries_;
  absl::flat_hash_map<int32_t, uint32_t> places_;
  size_t next_ = 0;
  uint64_t list_ = 0;
};

}  // namespace fleetprof
