#pragma once

#include <vector>

#include "proto/catalog.pb.h"
#include "store/write/track_group.h"

namespace fleetprof {

// Keeps PartInfo.peaks for an open part. Guarded by the part's lock; the groups must outlive it.
class Peaks {
 public:
  // Both ignore a name that is not well known.
  void AddTrack(const TrackSpec& spec, const TrackGroup& group, TrackSlot slot);
  void NoteRenameTo(std::string_view name);

  void Describe(pb::PartInfo& part) const;
  size_t memory_bytes() const { return tracks_.capacity() * sizeof(Track); }

 private:
  struct Track {
    // Into tracks::kGauges.
    size_t name;
    Cell ipid;
    const TrackGroup* group;
    TrackSlot slot;
  };

  // By name and process, once they are asked for.
  mutable std::vector<Track> tracks_;
  mutable bool is_sorted_ = true;
  // A bit for each name that has no bound.
  uint64_t unbounded_ = 0;
};

// No sample of that name in the part is further from 0, added up over the tracks of one process or over all. Infinite
// if the part does not say.
double PeakOf(const pb::PartInfo& part, std::string_view name, bool of_one_process);

}  // namespace fleetprof
