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
  // Ignores a track that is neither well known nor an application's.
  void AddTrack(const TrackSpec& spec, const TrackGroup& group, TrackSlot slot);
  void RenameTrack(RowId track, std::string_view name);
  void DescribeProcess(Cell ipid, int64_t pid, std::string_view name);
  void DescribeContainer(Cell ipid, std::string_view container, std::string_view pod);

  pb::DeviceInfo Describe(const pb::PartInfo& part) const;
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
  struct Process {
    int64_t pid = 0;
    std::string name;
    std::string container;
    std::string pod;
    // The four as labels; empty until they are asked for.
    mutable std::string labels;
  };

  void DescribeKnown(const pb::PartInfo& part, pb::DeviceInfo& device) const;
  void AddValue(const Track& track, double value, pb::GaugeSet& set) const;

  std::vector<Track> known_;
  std::vector<Track> counters_;
  size_t label_bytes_ = 0;
  absl::flat_hash_map<Cell, Process> processes_;
};

}  // namespace fleetprof
