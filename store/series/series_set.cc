#include "store/series/series_set.h"

#include "proto/track_names.h"

namespace fleetprof {
namespace {

using TermsById = std::map<SeriesId, std::vector<const RunSeries*>>;

// A series under several names has the first.
TermsById GroupTerms(std::span<const RunSeries* const> tracks, Grouping grouping) {
  TermsById groups;
  for (const RunSeries* track : tracks) {
    std::optional<SeriesId> id = track->id.In(grouping);
    if (!id) continue;
    auto place = groups.lower_bound(*id);
    if (place != groups.begin() && std::prev(place)->first.IsSameSeries(*id)) --place;
    if (place == groups.end() || !place->first.IsSameSeries(*id))
      place = groups.emplace_hint(place, *std::move(id), TermsById::mapped_type());
    place->second.push_back(track);
  }
  return groups;
}

// The samples of one track that overlapping sessions have taken, in order.
RunSeries Interleave(std::span<const RunSeries* const> readings) {
  const auto frames = std::make_shared<Frames>(Frames{.end = kNoTime.to});
  std::vector<Sample> samples;
  for (const RunSeries* reading : readings) {
    reading->ForEachSample([&](Nanos time, int64_t value) { samples.push_back({time, value}); });
    frames->holds |= reading->frames->holds;
    frames->end = std::max(frames->end, reading->frames->end);
  }
  std::ranges::stable_sort(samples, {}, &Sample::time);
  RunSeries all{readings.front()->id, frames};
  for (const Sample& sample : samples) {
    all.runs.push_back({static_cast<uint32_t>(frames->times.size()), 1, sample.value});
    frames->times.push_back(sample.time);
  }
  return all;
}

// Gives each step the series' value at the total's peak, and adds one where only an earlier value held.
std::vector<Step> WithPeaks(const std::vector<Step>& steps, const RunSeries& series,
                            std::span<const RunSeries* const> terms, const std::vector<Step>& total) {
  std::vector<Step> marked;
  auto own = steps.begin();
  const Nanos first_time = series.frames->times[series.runs.front().first_frame];
  const Nanos end = series.frames->EndOf(series.runs.back().end_frame() - 1);
  auto whole = std::ranges::partition_point(total, [&](const Step& step) { return step.last_time < first_time; });
  for (; whole != total.end() && (own != steps.end() || whole->first_time < end); ++whole) {
    const bool is_held =
        std::ranges::any_of(terms, [&](const RunSeries* term) { return term->ValueAt(whole->peak_time).has_value(); });
    const bool has_samples = own != steps.end() && own->start == whole->start;
    if (!is_held && !has_samples) continue;
    Step& step = marked.emplace_back(has_samples ? *own++ : Step{.start = whole->start});
    step.peak_time = whole->peak_time;
    step.peak_total = whole->peak_total;
    step.at_peak = is_held ? series.ValueAt(whole->peak_time).value_or(0) : 0;
  }
  return marked;
}

void DropLesserPeaks(std::vector<Step>& steps, const std::vector<Step>& total) {
  auto whole = total.begin();
  for (Step& step : steps) {
    while (whole != total.end() && whole->start < step.start) ++whole;
    if (whole == total.end() || whole->peak_time == step.peak_time) continue;
    step.at_peak = 0;
    step.peak_time = whole->peak_time;
    step.peak_total = whole->peak_total;
  }
  std::erase_if(steps, [](const Step& step) { return step.count == 0 && step.at_peak == 0; });
}

}  // namespace

absl::Status TooManyPoints(size_t most) {
  return Error(Code::kResourceExhausted, "the answer has over {} points; ask for a longer step or a shorter time",
               most);
}

SeriesId TotalIdOf(const SeriesId& id) {
  return {Grouping::kDevice, "", id.unit, id.is_real || tracks::IsLevel(id.unit), id.is_application};
}

bool MergeStep(const Step& step, bool is_real, std::vector<Step>& steps) {
  auto place = steps.end();
  if (!steps.empty() && steps.back().start >= step.start) {
    place = steps.back().start == step.start ? std::prev(place)
                                             : std::ranges::lower_bound(steps, step.start, {}, &Step::start);
  }
  const bool is_new = place == steps.end() || place->start != step.start;
  is_new ? void(steps.insert(place, step)) : place->Merge(step, is_real);
  return is_new;
}

bool SeriesShape::Wants(const SeriesId& id) const {
  return std::ranges::any_of(groupings, [&](Grouping grouping) {
    return grouping == id.grouping ||
           (grouping == Grouping::kOverGpus && id.grouping == Grouping::kTrack && !id.Find(tracks::kGpuLabel));
  });
}

absl::Status SeriesSet::AddTracks(std::span<const RunSeries* const> tracks, TimeRange range) {
  cut_frames_.reset();
  std::map<SeriesId, std::vector<Step>> totals;
  const bool has_peaks = shape_.with_peaks && shape_.step != 0;
  for (const auto& [id, terms] : has_peaks ? GroupTerms(tracks, Grouping::kDevice) : TermsById())
    FP_RETURN_IF_ERROR(AddSteps(id, totals[id] = Summarise(AddUp(id, terms), range)));
  const bool has_tracks = std::ranges::count(shape_.groupings, Grouping::kTrack) != 0;
  StepsByTrack known;
  for (const Grouping grouping : shape_.groupings) {
    if (grouping == Grouping::kDevice && has_peaks) continue;
    for (const auto& [id, terms] : GroupTerms(tracks, grouping)) {
      if (id.grouping != grouping && has_tracks) continue;
      FP_RETURN_IF_ERROR(AddGroup(id, terms, range, has_peaks ? &totals[TotalIdOf(id)] : nullptr, known));
    }
  }
  return absl::OkStatus();
}

absl::Status SeriesSet::AddGroup(const SeriesId& id, const Terms& terms, TimeRange range,
                                 const std::vector<Step>* total, StepsByTrack& known) {
  const bool is_track = id.grouping == Grouping::kTrack;
  // Most processes have one GPU and most programs one process, so most sums are their only term.
  const bool is_its_term =
      terms.size() == 1 && (is_track || (!terms[0]->frames->has_ties && id.is_real == terms[0]->id.is_real));
  if (is_its_term && known.contains(terms[0])) return AddSteps(id, known.at(terms[0]));
  const RunSeries made = is_its_term ? RunSeries() : (is_track ? Interleave(terms) : AddUp(id, terms));
  const RunSeries& series = is_its_term ? *terms[0] : made;
  if (shape_.step == 0) return AddSamples(id, series, range);
  std::vector<Step> steps = Summarise(series, range);
  if (total != nullptr) steps = WithPeaks(steps, series, terms, *total);
  FP_RETURN_IF_ERROR(AddSteps(id, steps));
  if (is_its_term && shape_.groupings.size() > 1) known[terms[0]] = std::move(steps);
  return absl::OkStatus();
}

absl::Status SeriesSet::AddSamples(const SeriesId& id, const RunSeries& series, TimeRange range) {
  std::vector<Sample>& samples = series_[id].samples;
  const size_t before = samples.size();
  series.ForEachSample([&](Nanos time, int64_t value) {
    if (range.Holds(time) && points_ + samples.size() - before <= max_points_) samples.push_back({time, value});
  });
  return Count(samples.size() - before);
}

std::vector<Step> SeriesSet::Summarise(const RunSeries& series, TimeRange range) {
  const std::vector<Nanos>& times = series.frames->times;
  if (std::exchange(cut_frames_, series.frames) != series.frames) {
    auto from = std::ranges::lower_bound(times, range.from);
    const auto end = std::upper_bound(from, times.end(), range.to);
    cuts_.assign(1, from - times.begin());
    while (from != end) {
      from = std::upper_bound(
          from, end,
          shape_.step == kWholeRange ? range.to : SaturatingAdd(FloorTo(*from, shape_.step), shape_.step - 1));
      cuts_.push_back(from - times.begin());
    }
  }
  const bool is_real = series.id.is_real;
  std::vector<Step> steps;
  auto cut = cuts_.begin();
  for (const Run& run : series.runs) {
    const uint32_t end = std::min(run.end_frame(), cuts_.back());
    for (uint32_t frame = std::max(run.first_frame, cuts_.front()), reached = 0; frame < end; frame = reached) {
      if (frame >= *cut) [[unlikely]] {
        cut = std::upper_bound(cut, cuts_.end(), frame);
        steps.push_back({.start = StepStart(times[frame], shape_.step)});
      }
      reached = std::min(end, *cut);
      steps.back().Append(run.value, reached - frame, times[frame], times[reached - 1], is_real);
    }
  }
  for (Step& step : steps) {
    step.held_until = series.frames->holds ? series.frames->end - 1 : step.last_time;
    step.at_peak = step.max;
    step.peak_total = ToDouble(step.max, is_real);
  }
  return steps;
}

absl::Status SeriesSet::AddSteps(const SeriesId& id, std::span<const Step> steps) {
  if (steps.empty()) return absl::OkStatus();
  std::vector<Step>& held = series_[id].steps;
  size_t added = 0;
  for (Step step : steps) {
    step.start = StepStart(step.start, shape_.step);
    added += MergeStep(step, id.is_real, held) ? 1 : 0;
  }
  return Count(added);
}

absl::Status SeriesSet::Count(size_t points) {
  return (points_ += points) <= max_points_ ? absl::OkStatus() : TooManyPoints(max_points_);
}

std::map<SeriesId, SeriesSet::Points> SeriesSet::Finish() {
  for (auto& [id, points] : series_) {
    if (!std::ranges::is_sorted(points.samples, {}, &Sample::time))
      std::ranges::stable_sort(points.samples, {}, &Sample::time);
    if (!shape_.with_peaks || id.grouping == Grouping::kDevice) continue;
    if (const auto total = series_.find(TotalIdOf(id)); total != series_.end())
      DropLesserPeaks(points.steps, total->second.steps);
  }
  std::erase_if(series_, [](const auto& entry) { return entry.second.samples.empty() && entry.second.steps.empty(); });
  return std::exchange(series_, {});
}

}  // namespace fleetprof
