#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "proto/ids.h"
#include "proto/track_names.h"
#include "store/write/track_group.h"

namespace fleetprof {

// The tracks of an open part whose latest values describe its device. Guarded by the part's lock; the groups must
// outlive it.
class Gauges {
 public:
  // Returns false, and ignores it, for a track that is neither well known nor an application's.
  bool AddTrack(const TrackSpec& spec, const TrackGroup& group, TrackSlot slot);
  void RenameTrack(RowId track, std::string_view name);
  void DescribeProcess(Cell ipid, int64_t pid, std::string_view name);
  // Returns whether that is news.
  bool DescribeAttributes(Cell ipid, const tracks::ProcessAttributes& attributes);

  // The CPU and memory of the `max_processes` with the most memory are listed, and the others' summed.
  pb::DeviceInfo Describe(const pb::PartInfo& part, size_t max_processes) const;
  size_t memory_bytes() const;

 private:
  struct Track {
    const TrackGroup* group;
    TrackSlot slot;
    Cell ipid;
    // Null for an application's counter, which has a name and unit instead.
    const tracks::Gauge* gauge;
    // From PackLabel.
    std::string labels;
    std::string name;
    std::string unit;
  };
  // The tracks that every process has. Kept small, since a fleet has so many.
  struct Reading {
    const TrackGroup* group = nullptr;
    TrackSlot slot{};

    std::optional<double> Latest() const { return group == nullptr ? std::nullopt : group->Latest(slot); }
  };
  struct Process {
    Reading cpu;
    Reading memory;
    int64_t pid = 0;
    std::string name;
    // From PackLabel.
    std::string attributes;
    // The three as labels; empty until they are asked for.
    mutable std::string labels;
  };

  void DescribeKnown(const pb::PartInfo& part, pb::DeviceInfo& device) const;
  void DescribeProcesses(const pb::PartInfo& part, size_t max_processes, pb::DeviceInfo& device) const;
  void AddValue(const Track& track, double value, pb::GaugeSet& set) const;
  static const std::string& LabelsOf(const Process& process);

  std::vector<Track> known_;
  std::vector<Track> counters_;
  size_t label_bytes_ = 0;
  absl::flat_hash_map<Cell, Process> processes_;
};

}  // namespace fleetprof
