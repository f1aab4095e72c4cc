#pragma once

#include <optional>
#include <vector>

#include "store/write/part_writer.h"

namespace fleetprof {

// A group of tracks whose samples are sums of several entries of one message, such as a process's GPU contexts.
class TrackSums {
 public:
  explicit TrackSums(PartWriter& part) : part_(part), group_(part.NewGroup(TrackGroup::Kind::kSnapshots)) {}

  // `describe` gives the TrackSpec, and is called only if the track is new. kNull gives no sample, but still a frame.
  template <typename Describe>
  TrackSlot Add(LazyTrack& track, int64_t value, Describe describe) {
    if (!track) {
      track = part_.DefineTrack(group_, describe());
      sums_.emplace_back();
    }
    has_frame_ = true;
    if (value == kNull) return *track;
    std::optional<int64_t>& sum = sums_[static_cast<size_t>(*track)];
    if (!sum) touched_.push_back(*track);
    sum = SaturatingAdd(sum.value_or(0), value);
    return *track;
  }

  // Makes a frame of what was added since the last call, if anything was.
  void Write(Nanos ts) {
    if (!std::exchange(has_frame_, false)) return;
    group_.BeginFrame(ts);
    for (const TrackSlot track : touched_)
      group_.Add(track, std::exchange(sums_[static_cast<size_t>(track)], std::nullopt).value_or(0));
    touched_.clear();
  }

  RowId track_id(TrackSlot track) const { return group_.track_id(track); }
  // With room for the caller's map entries.
  size_t memory_bytes() const { return sums_.size() * 96; }

 private:
  PartWriter& part_;
  TrackGroup& group_;
  std::vector<std::optional<int64_t>> sums_;
  std::vector<TrackSlot> touched_;
  bool has_frame_ = false;
};

}  // namespace fleetprof
