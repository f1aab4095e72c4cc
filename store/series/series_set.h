#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <set>
#include <span>
#include <vector>

#include "store/series/run_series.h"
#include "store/series/step.h"

namespace fleetprof {

// What is made of one device's tracks of one name.
struct SeriesShape {
  std::vector<Grouping> groupings = {Grouping::kTrack};
  // 0 keeps every sample.
  Nanos step = 0;
  // Also the device's totals, and each series' share of their peaks.
  bool with_peaks = false;

  bool Wants(const SeriesId& id) const;
};

// Gathers such series from samples and from stored steps, which give the same. For one thread.
class SeriesSet {
 public:
  // One or the other is used, in order of time.
  struct Points {
    std::vector<Sample> samples;
    std::vector<Step> steps;
  };

  // Fails with kResourceExhausted past `max_points`.
  SeriesSet(SeriesShape shape, size_t max_points) : shape_(std::move(shape)), max_points_(max_points) {}

  // Tracks whose values hold at the same time must come in one call.
  absl::Status AddTracks(std::span<const RunSeries* const> tracks, TimeRange range);
  // Their length must divide the shape's step.
  absl::Status AddSteps(const SeriesId& id, std::span<const Step> steps);

  // With peaks, it has totals even if the shape does not want them. No entry is empty.
  std::map<SeriesId, Points> Finish();

 private:
  using Terms = std::vector<const RunSeries*>;

  using StepsByTrack = absl::flat_hash_map<const RunSeries*, std::vector<Step>>;

  absl::Status AddGroup(const SeriesId& id, const Terms& terms, TimeRange range, const std::vector<Step>* total,
                        StepsByTrack& known);
  absl::Status AddSamples(const SeriesId& id, const RunSeries& series, TimeRange range);
  std::vector<Step> Summarise(const RunSeries& series, TimeRange range);
  absl::Status Count(size_t points);

  SeriesShape shape_;
  size_t max_points_;
  size_t points_ = 0;
  std::map<SeriesId, Points> series_;
  // Of the frames that were summarised last: the first frame of each step, and then the end of the last.
  std::shared_ptr<const Frames> cut_frames_;
  std::vector<uint32_t> cuts_;
};

// Puts `step` among steps that are in order, or merges it into the one of its start. Returns whether it is new.
bool MergeStep(const Step& step, bool is_real, std::vector<Step>& steps);

absl::Status TooManyPoints(size_t most);

// The id of the device's total that a series is part of.
SeriesId TotalIdOf(const SeriesId& id);

}  // namespace fleetprof
