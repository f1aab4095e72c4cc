// Samples as they are computed on: runs of equal values over frames that are in order of time.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "proto/blocks.pb.h"
#include "store/read/track_reader.h"
#include "store/series/series_id.h"

namespace fleetprof {

struct Frames {
  // Unix time, in order.
  std::vector<Nanos> times;
  // Whether a value holds until the track's next. Otherwise it holds until the next frame of a later time.
  bool holds = false;
  // The first instant at which nothing holds any more.
  Nanos end = 0;
  bool has_ties = false;

  // Call it once the times are set.
  void NoteTies() { has_ties = std::ranges::adjacent_find(times) != times.end(); }
  // When the value of a sample in that frame stops holding, unless its track has another before.
  Nanos EndOf(size_t frame) const;
};

struct RunSeries {
  SeriesId id;
  std::shared_ptr<const Frames> frames;
  // In order, and never none.
  std::vector<Run> runs;

  // Calls visit(time, value).
  template <typename Visit>
  void ForEachSample(Visit visit) const {
    for (const Run& run : runs) {
      for (uint32_t frame = run.first_frame; frame < run.end_frame(); ++frame) visit(frames->times[frame], run.value);
    }
  }
  // What holds at that instant.
  std::optional<int64_t> ValueAt(Nanos time) const;
};

// The tracks of one name in one part.
struct RawTracks {
  std::vector<RunSeries> series;
  // From their first frame to the last instant at which a value holds.
  TimeRange span = kNoTime;
  // With TrackFilter.with_all_groups.
  std::vector<std::shared_ptr<const Frames>> snapshots;
};

// An extract whose tracks are decoded one by one. Thread-safe.
class PackedTracks {
 public:
  explicit PackedTracks(pb::TrackExtract extract);

  const pb::TrackExtract& extract() const { return extract_; }
  const std::shared_ptr<Frames>& frames(size_t group) const { return groups_[group].frames; }
  // Its runs may be none. kDataLoss if it is malformed.
  absl::StatusOr<RunSeries> Unpack(int track) const;

  struct Group {
    std::shared_ptr<Frames> frames = std::make_shared<Frames>();
    // If the device's clock went back: for each frame as it was stored, its place in order of time.
    std::vector<uint32_t> places;
  };

 private:
  const pb::TrackExtract extract_;
  std::vector<Group> groups_;
};

// By name. kDataLoss if it is malformed.
absl::StatusOr<std::map<std::string, RawTracks>> UnpackExtract(pb::TrackExtract extract);

// The total at each instant at which a term has a sample, of the values that hold then. Terms of one series are
// readings of one thing, of which the latest counts. Levels are added up for each carrier, and then averaged.
RunSeries AddUp(SeriesId id, std::span<const RunSeries* const> terms);

}  // namespace fleetprof
