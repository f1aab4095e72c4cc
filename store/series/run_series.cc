#include "store/series/run_series.h"

#include <numeric>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

// Exact for any int64, and for the sums of sizes.
using Total = long double;

Total TotalOf(int64_t value, bool is_real) { return is_real ? RealOf(value) : static_cast<Total>(value); }

int64_t CellOf(Total total, bool is_real) {
  constexpr Total kMost = std::numeric_limits<double>::max();
  if (is_real) return RealCell(static_cast<double>(std::clamp(total, -kMost, kMost)));
  return static_cast<int64_t>(std::clamp<Total>(total, INT64_MIN, INT64_MAX));
}

void AppendSample(uint32_t frame, int64_t value, std::vector<Run>& runs) {
  if (!runs.empty() && runs.back().end_frame() == frame && runs.back().value == value) {
    ++runs.back().count;
  } else {
    runs.push_back({frame, 1, value});
  }
}

using UnpackedGroup = PackedTracks::Group;

UnpackedGroup UnpackGroup(const pb::TrackExtract::Group& sent) {
  UnpackedGroup group;
  std::vector<Nanos>& times = group.frames->times;
  times.resize(sent.time_steps_size());
  std::partial_sum(sent.time_steps().begin(), sent.time_steps().end(), times.begin(), WrappingAdd);
  if (!std::ranges::is_sorted(times)) {
    std::vector<uint32_t> order(times.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t frame) { return times[frame]; });
    group.places.resize(order.size());
    for (uint32_t place = 0; place < order.size(); ++place) group.places[order[place]] = place;
    std::ranges::sort(times);
  }
  group.frames->holds = sent.kind() == pb::CHANGES;
  group.frames->end = times.empty() ? sent.end_ns() : std::max(sent.end_ns(), SaturatingAdd(times.back(), 1));
  group.frames->NoteTies();
  return group;
}

bool UnpackRuns(const pb::TrackExtract::Track& track, const pb::TrackExtract::Group& sent, const UnpackedGroup& group,
                std::vector<Run>& runs) {
  if (track.runs_by_chunk_size() != sent.frames_by_chunk_size()) return false;
  uint64_t first = 0;
  for (int chunk = 0; chunk < sent.frames_by_chunk_size(); first += sent.frames_by_chunk(chunk++)) {
    const auto add = [&](const Run& run) {
      runs.push_back({static_cast<uint32_t>(first + run.first_frame), run.count, run.value});
    };
    if (chunk == 0) runs.reserve(track.runs_by_chunk(0).size() / 2);
    if (first + sent.frames_by_chunk(chunk) > group.frames->times.size() ||
        !ForEachRun(track.runs_by_chunk(chunk), sent.frames_by_chunk(chunk), add))
      return false;
  }
  if (group.places.empty()) return true;
  std::vector<std::pair<uint32_t, int64_t>> samples;
  for (const Run& run : std::exchange(runs, {})) {
    for (uint32_t frame = run.first_frame; frame < run.end_frame(); ++frame)
      samples.emplace_back(group.places[frame], run.value);
  }
  std::ranges::sort(samples);
  for (const auto& [frame, value] : samples) AppendSample(frame, value, runs);
  return true;
}

// The first with a sample, and the one after the last.
std::pair<uint32_t, uint32_t> FramesOf(std::span<const RunSeries* const> terms) {
  uint32_t begin = UINT32_MAX;
  uint32_t end = 0;
  for (const RunSeries* term : terms) {
    begin = std::min(begin, term->runs.front().first_frame);
    end = std::max(end, term->runs.back().end_frame());
  }
  return {begin, end};
}

// The usual case, in time that does not grow with the samples that repeat a value.
std::vector<Run> AddUpSnapshots(std::span<const RunSeries* const> terms) {
  const auto [begin, end] = FramesOf(terms);
  std::vector<Total> changes(end - begin + 1);
  std::vector<int> arrivals(changes.size());
  for (const RunSeries* term : terms) {
    for (const Run& run : term->runs) {
      const auto value = static_cast<Total>(run.value);
      changes[run.first_frame - begin] += value;
      changes[run.end_frame() - begin] -= value;
      arrivals[run.first_frame - begin] += 1;
      arrivals[run.end_frame() - begin] -= 1;
    }
  }
  std::vector<Run> runs;
  Total total = 0;
  for (uint32_t frame = begin, present = 0; frame < end; ++frame) {
    present += arrivals[frame - begin];
    total = present == 0 ? 0 : total + changes[frame - begin];
    if (present != 0) AppendSample(frame, CellOf(total, /*is_real=*/false), runs);
  }
  return runs;
}

// Rounding must not outlast the values that caused it, so these are added anew for each frame.
std::vector<Run> AddUpRealSnapshots(std::span<const RunSeries* const> terms) {
  const auto [begin, end] = FramesOf(terms);
  std::vector<double> totals(end - begin);
  std::vector<uint8_t> has_sample(totals.size());
  for (const RunSeries* term : terms) {
    for (const Run& run : term->runs) {
      std::fill_n(has_sample.begin() + (run.first_frame - begin), run.count, 1);
      const double value = ToDouble(run.value, term->id.is_real);
      for (uint32_t frame = run.first_frame; value != 0 && frame < run.end_frame(); ++frame)
        totals[frame - begin] += value;
    }
  }
  std::vector<Run> runs;
  for (uint32_t frame = begin; frame < end; ++frame) {
    if (has_sample[frame - begin] != 0) AppendSample(frame, CellOf(totals[frame - begin], true), runs);
  }
  return runs;
}

// Follows the terms from instant to instant.
class Sweep {
 public:
  Sweep(std::span<const RunSeries* const> terms, bool averages) {
    std::map<std::tuple<std::string_view, std::string_view, bool>, uint32_t> things;
    std::map<std::string_view, uint32_t> carriers;
    for (const RunSeries* term : terms) {
      const auto [thing, is_new] =
          things.try_emplace({term->id.labels, term->id.unit, term->id.is_real}, things.size());
      if (is_new)
        things_.push_back({carriers.try_emplace(averages ? term->id.carrier() : "", carriers.size()).first->second});
      AddEvents(*term, thing->second);
    }
    held_by_carrier_.resize(carriers.size());
    std::ranges::stable_sort(events_, {}, &Event::time);
  }

  RunSeries Run(SeriesId id) {
    const auto frames = std::make_shared<Frames>(frames_);
    RunSeries sum{std::move(id), frames};
    for (auto event = events_.begin(); event != events_.end();) {
      const Nanos now = event->time;
      bool has_sample = false;
      for (; event != events_.end() && event->time == now; ++event) has_sample |= Apply(*event);
      if (!has_sample) continue;
      AppendSample(frames->times.size(), CellOf(total_ / std::max(carriers_held_, 1), sum.id.is_real), sum.runs);
      frames->times.push_back(now);
    }
    return sum;
  }

 private:
  // A sample, or the end of one's hold.
  struct Event {
    Total value;
    Nanos time;
    Nanos until;
    uint32_t thing;
    bool is_sample;
  };
  struct Thing {
    uint32_t carrier;
    bool is_held = false;
    Nanos until = 0;
    Total value = 0;
  };

  void AddEvents(const RunSeries& term, uint32_t thing) {
    const Frames& frames = *term.frames;
    frames_.holds |= frames.holds;
    frames_.end = std::max(frames_.end, frames.end);
    for (const fleetprof::Run& run : term.runs) {
      const Nanos until = frames.EndOf(run.end_frame() - 1);
      for (uint32_t frame = run.first_frame; frame < run.end_frame(); ++frame)
        events_.push_back({TotalOf(run.value, term.id.is_real), frames.times[frame], until, thing, true});
      if (!frames.holds || &run == &term.runs.back()) events_.push_back({0, until, until, thing, false});
    }
  }

  // Returns whether it is a sample.
  bool Apply(const Event& event) {
    Thing& thing = things_[event.thing];
    if (!event.is_sample && event.time < thing.until) return false;
    total_ += event.value - std::exchange(thing.value, event.value);
    thing.until = event.until;
    if (std::exchange(thing.is_held, event.is_sample) == event.is_sample) return event.is_sample;
    int& held = held_by_carrier_[thing.carrier];
    carriers_held_ -= held != 0 ? 1 : 0;
    held += event.is_sample ? 1 : -1;
    carriers_held_ += held != 0 ? 1 : 0;
    if (carriers_held_ == 0) total_ = 0;
    return event.is_sample;
  }

  std::vector<Event> events_;
  std::vector<Thing> things_;
  std::vector<int> held_by_carrier_;
  int carriers_held_ = 0;
  Total total_ = 0;
  // All but the times.
  Frames frames_{.end = kNoTime.to};
};

}  // namespace

Nanos Frames::EndOf(size_t frame) const {
  if (holds) return end;
  const Nanos time = times[frame];
  while (frame < times.size() && times[frame] == time) ++frame;
  return frame < times.size() ? times[frame] : end;
}

std::optional<int64_t> RunSeries::ValueAt(Nanos time) const {
  const auto later = static_cast<uint32_t>(std::ranges::upper_bound(frames->times, time) - frames->times.begin());
  const auto after = std::ranges::lower_bound(runs, later, {}, &Run::first_frame);
  if (after == runs.begin()) return std::nullopt;
  const Run& run = *std::prev(after);
  return time < frames->EndOf(std::min(run.end_frame(), later) - 1) ? std::optional(run.value) : std::nullopt;
}

PackedTracks::PackedTracks(pb::TrackExtract extract) : extract_(std::move(extract)) {
  for (const pb::TrackExtract::Group& sent : extract_.groups()) groups_.push_back(UnpackGroup(sent));
}

absl::StatusOr<RunSeries> PackedTracks::Unpack(int track) const {
  const pb::TrackExtract::Track& sent = extract_.tracks(track);
  RunSeries series{
      {Grouping::kTrack, sent.labels(), sent.unit(), sent.is_real(), sent.is_application(), sent.details()}};
  if (sent.group() >= groups_.size() ||
      !UnpackRuns(sent, extract_.groups(static_cast<int>(sent.group())), groups_[sent.group()], series.runs))
    return absl::DataLossError("a track's samples are damaged");
  series.frames = frames(sent.group());
  return series;
}

absl::StatusOr<std::map<std::string, RawTracks>> UnpackExtract(pb::TrackExtract extract) {
  std::map<std::string, RawTracks> by_name;
  const PackedTracks packed(std::move(extract));
  for (int group = 0; group < packed.extract().groups_size(); ++group) {
    for (const std::string& name : packed.extract().groups(group).names()) {
      if (!packed.frames(group)->holds) by_name[name].snapshots.push_back(packed.frames(group));
    }
  }
  for (int track = 0; track < packed.extract().tracks_size(); ++track) {
    FP_ASSIGN_OR_RETURN(RunSeries series, packed.Unpack(track));
    if (series.runs.empty()) continue;
    RawTracks& tracks = by_name[packed.extract().tracks(track).name()];
    tracks.span = tracks.span.With({series.frames->times.front(), SaturatingAdd(series.frames->end, -1)});
    tracks.series.push_back(std::move(series));
  }
  return by_name;
}

RunSeries AddUp(SeriesId id, std::span<const RunSeries* const> terms) {
  const RunSeries& first = *terms.front();
  if (terms.size() == 1 && !first.frames->has_ties && first.id.is_real == id.is_real)
    return {std::move(id), first.frames, first.runs};
  const bool averages = tracks::IsLevel(id.unit);
  const auto is_alike = [&](const RunSeries* term) {
    return term->frames == first.frames && (!averages || term->id.carrier() == first.id.carrier());
  };
  if (first.frames->holds || first.frames->has_ties || !std::ranges::all_of(terms, is_alike))
    return Sweep(terms, averages).Run(std::move(id));
  std::vector<Run> runs = id.is_real ? AddUpRealSnapshots(terms) : AddUpSnapshots(terms);
  return {std::move(id), first.frames, std::move(runs)};
}

}  // namespace fleetprof
