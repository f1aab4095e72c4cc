#include "query/series/series_set.h"

#include <algorithm>

#include "proto/support/big_endian.h"
#include "proto/support/text.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

void SortByTime(std::vector<Sample>& samples) {
  if (!std::ranges::is_sorted(samples, {}, &Sample::time)) std::ranges::stable_sort(samples, {}, &Sample::time);
}

// Makes one sample of those that have the same time.
template <typename Combine>
void CombineEqualTimes(std::vector<Sample>& samples, Combine combine) {
  SortByTime(samples);
  size_t kept = 0;
  for (const Sample& sample : samples) {
    if (kept == 0 || samples[kept - 1].time != sample.time) {
      samples[kept++] = sample;
      continue;
    }
    samples[kept - 1].value = combine(samples[kept - 1].value, sample.value);
  }
  samples.resize(kept);
}

void AppendBucket(const Summary& summary, pb::Series& series) {
  series.add_times(summary.first_time);
  series.add_last_times(summary.last_time);
  series.add_last(summary.last);
  series.add_count(summary.count);
  series.add_min(summary.min);
  series.add_max(summary.max);
  series.add_sum(summary.sum);
}

}  // namespace

std::string_view ProgramIn(const Labels& labels) {
  for (const std::string_view key : {tracks::kProgramLabel, tracks::kProcessLabel}) {
    if (const auto found = std::ranges::find(labels, key, &pb::Label::key); found != labels.end())
      return found->value();
  }
  return "";
}

Summary BucketOf(const pb::Series& series, int index) {
  if (series.count().empty()) return Summary::Of(series.times(index), series.last(index), 1, series.is_real());
  return {series.count(index), series.min(index),   series.max(index),       series.sum(index),
          series.last(index),  series.times(index), series.last_times(index)};
}

SeriesSet::Entry& SeriesSet::EntryOf(const pb::Series& series, Nanos as_of) {
  const bool has_start =
      std::ranges::find(series.labels(), tracks::kStartedLabel, &pb::Label::key) != series.labels().end();
  const auto add = [&](std::string_view text) { key_.append(text) += '\0'; };
  key_.clear();
  add(series.device());
  add(series.name());
  for (const pb::Label& label : series.labels()) {
    // A process whose start is known stays itself under another name, or in another group.
    if (has_start &&
        (label.key() == tracks::kProcessLabel ||
         std::ranges::count(tracks::kProcessAttributes, label.key(), &tracks::ProcessAttribute::label) != 0))
      continue;
    // With each value's length, so that keys are unambiguous and numbers sort as numbers.
    key_.append(label.key()).append("=").append(BigEndian(label.value().size(), 4)).append(label.value());
  }
  add("");
  key_.append(series.unit()).append(series.is_real() ? "true" : "false").append(1, '\0').append(series.group());
  const auto [found, is_new] = entries_.try_emplace(key_);
  found->second.has_start = has_start;
  pb::Series& identity = found->second.identity;
  if (is_new) {
    identity.set_device(series.device());
    identity.set_name(series.name());
    identity.set_unit(series.unit());
    identity.set_is_real(series.is_real());
    identity.set_group(series.group());
  }
  if (is_new || (has_start && as_of > found->second.labelled_as_of)) {
    *identity.mutable_labels() = series.labels();
    found->second.labelled_as_of = as_of;
  }
  return found->second;
}

absl::Status SeriesSet::AddPart(PartReader& part) {
  const Labels& own = part.info().session().labels();
  const auto group = std::ranges::find(own, request_.session_label(), &pb::Label::key);
  if (!request_.session_label().empty() && group == own.end()) return absl::OkStatus();
  const auto name = request_.name().empty() ? std::nullopt : std::optional<std::string_view>(request_.name());
  FP_ASSIGN_OR_RETURN(const std::vector<TrackInfo> tracks, ListTracks(part, name, request_.labels()));
  chunks_.clear();
  std::map<Entry*, std::vector<const TrackInfo*>> to_sum;
  pb::Series series;
  if (group != own.end()) series.set_group(group->value());
  series.set_device(part.info().session().device());
  FP_RETURN_IF_ERROR(ForEachWithLabels(part, tracks, [&](const TrackInfo& track, const Labels& labels) {
    if (!HasLabels(labels, request_.labels()) ||
        (request_.without_applications() && track.family == tracks::kApplicationFamily))
      return absl::OkStatus();
    series.set_name(ValidUtf8(track.name));
    series.set_unit(ValidUtf8(track.unit));
    series.set_is_real(track.is_real);
    series.clear_labels();
    for (const pb::Label& label : labels) {
      if (!request_.sum_all() && label.key() != request_.sum_over()) *series.add_labels() = label;
    }
    if (request_.sum_by_program()) {
      if (track.ipid == kNull) return absl::OkStatus();
      AddLabel(*series.mutable_labels(), std::string(tracks::kProgramLabel), std::string(ProgramIn(labels)));
    }
    Entry& entry = EntryOf(series, part.info().end_ns());
    if (request_.sum_over().empty() && !request_.sum_all()) return AddTrack(part, track, entry);
    to_sum[&entry].push_back(&track);
    return absl::OkStatus();
  }));
  for (const auto& [entry, terms] : to_sum) {
    FP_RETURN_IF_ERROR(terms.size() == 1 ? AddTrack(part, *terms[0], *entry) : AddSum(part, terms, *entry));
  }
  return absl::OkStatus();
}

TimeRange SeriesSet::RangeIn(const pb::PartInfo& part) const {
  TimeRange range;
  const Nanos to_part_time = WrappingSub(0, part.unix_offset_ns());
  if (request_.has_from_ns()) range.from = SaturatingAdd(request_.from_ns(), to_part_time);
  if (request_.has_to_ns()) range.to = SaturatingAdd(request_.to_ns(), to_part_time);
  return range;
}

absl::Status SeriesSet::AddTrack(const PartReader& part, const TrackInfo& track, Entry& entry) {
  const TimeRange wanted = RangeIn(part.info());
  const TrackReader reader(part, track);
  std::vector<Sample> samples;
  for (size_t chunk = 0; chunk < reader.chunks(); ++chunk) {
    if (!wanted.Overlaps(reader.range(chunk).from, reader.range(chunk).to)) continue;
    if (!keeps_samples()) {
      FP_ASSIGN_OR_RETURN(const Chunk* cut, CutChunk(part.info(), reader, track.group, chunk));
      if (cut->cuts) FP_RETURN_IF_ERROR(AddRuns(part.info(), reader, chunk, *cut->cuts, entry));
      if (cut->cuts) continue;
    }
    samples.clear();
    FP_RETURN_IF_ERROR(reader.Read(chunk, samples));
    FP_RETURN_IF_ERROR(AddSamples(samples, part.info(), entry));
  }
  return absl::OkStatus();
}

absl::StatusOr<const SeriesSet::Chunk*> SeriesSet::CutChunk(const pb::PartInfo& part, const TrackReader& reader,
                                                            size_t group, size_t index) {
  // A long session's chunks would otherwise all stay in memory.
  constexpr size_t kMaxChunks = 32;
  if (const auto known = chunks_.find({group, index}); known != chunks_.end()) return &known->second;
  if (chunks_.size() == kMaxChunks) chunks_.erase(std::prev(chunks_.end()));
  FP_ASSIGN_OR_RETURN(ColumnPtr times, reader.Times(index));
  Chunk& chunk = chunks_[{group, index}] = {std::move(times)};
  if (std::ranges::is_sorted(chunk.times->cells)) {
    chunk.cuts.emplace(chunk.times->cells, RangeIn(part),
                       [&](Nanos ts) { return BucketStart(SaturatingAdd(ts, part.unix_offset_ns())); });
  }
  return &chunk;
}

absl::Status SeriesSet::AddRuns(const pb::PartInfo& part, const TrackReader& reader, size_t chunk,
                                const FrameCuts& cuts, Entry& entry) {
  const bool is_real = entry.identity.is_real();
  const auto emit = [&](Summary summary) {
    summary.first_time = SaturatingAdd(summary.first_time, part.unix_offset_ns());
    summary.last_time = SaturatingAdd(summary.last_time, part.unix_offset_ns());
    if (summary.count != 0) AddBucket(summary, entry);
  };
  const bool with_trend = request_.with_trend();
  if (cuts.is_one_whole_bucket() && !with_trend) {
    FP_ASSIGN_OR_RETURN(const Summary whole, reader.Summarise(chunk));
    emit(whole);
    return CheckSize();
  }
  TrendSums trend;
  const auto summarise = [&](std::string_view runs) {
    if (!with_trend) return cuts.Summarise(runs, is_real, emit, [](const Run&) {});
    return cuts.Summarise(runs, is_real, emit, [&](const Run& run) {
      for (uint32_t frame = run.first_frame; frame < run.end_frame(); ++frame)
        trend.Add(cuts.time_of(frame), ToDouble(run.value, is_real));
    });
  };
  FP_RETURN_IF_ERROR(reader.WithRuns(chunk, summarise));
  entry.trend.Merge(trend.ToTrend(part.unix_offset_ns()));
  return CheckSize();
}

absl::Status SeriesSet::AddSum(const PartReader& part, const std::vector<const TrackInfo*>& tracks, Entry& entry) {
  const TimeRange wanted = RangeIn(part.info());
  std::vector<Sample> samples;
  for (const TrackInfo* track : tracks) {
    const TrackReader reader(part, *track);
    std::vector<Sample> own;
    own.reserve(samples.size());
    for (size_t chunk = 0; chunk < reader.chunks(); ++chunk) {
      if (wanted.Overlaps(reader.range(chunk).from, reader.range(chunk).to))
        FP_RETURN_IF_ERROR(reader.Read(chunk, own));
    }
    // Two samples of one track are two readings of one thing, and must not be added.
    CombineEqualTimes(own, [](int64_t /*earlier*/, int64_t later) { return later; });
    const auto add = [&](int64_t a, int64_t b) {
      return track->is_real ? RealCell(RealOf(a) + RealOf(b)) : WrappingAdd(a, b);
    };
    if (samples.empty()) {
      samples = std::move(own);
      continue;
    }
    if (std::ranges::equal(samples, own, {}, &Sample::time, &Sample::time)) {
      for (size_t i = 0; i < own.size(); ++i) samples[i].value = add(samples[i].value, own[i].value);
      continue;
    }
    samples.insert(samples.end(), own.begin(), own.end());
    const auto by_time = [](const Sample& a, const Sample& b) { return a.time < b.time; };
    std::inplace_merge(samples.begin(), samples.end() - std::ssize(own), samples.end(), by_time);
    CombineEqualTimes(samples, add);
  }
  return AddSamples(samples, part.info(), entry);
}

absl::Status SeriesSet::AddSamples(const std::vector<Sample>& samples, const pb::PartInfo& part, Entry& entry) {
  const TimeRange wanted = RangeIn(part);
  const bool is_real = entry.identity.is_real();
  Summary open;
  // The times that may join it.
  TimeRange next{1, 0};
  for (const Sample& sample : samples) {
    if (!wanted.Holds(sample.time)) continue;
    const Nanos time = SaturatingAdd(sample.time, part.unix_offset_ns());
    if (request_.with_trend()) entry.trend.Add(time, ToDouble(sample.value, is_real));
    if (keeps_samples()) {
      entry.samples.push_back({time, sample.value});
      ++points_;
      continue;
    }
    if (!next.Holds(time)) {
      if (open.count != 0) AddBucket(Summary(open), entry);
      open = Summary::Of(time, sample.value, 0, is_real);
      next.to = request_.summary_only() ? TimeRange().to : SaturatingAdd(BucketStart(time), request_.step_ns() - 1);
    }
    open.Append(sample.value, 1, is_real);
    open.last_time = next.from = time;
  }
  if (open.count != 0) AddBucket(Summary(open), entry);
  return CheckSize();
}

Nanos SeriesSet::BucketStart(Nanos time) const {
  return request_.summary_only() ? 0 : FloorTo(time, request_.step_ns());
}

void SeriesSet::AddBucket(const Summary& summary, Entry& entry) {
  const Nanos start = BucketStart(summary.first_time);
  if (!entry.buckets.empty() && entry.buckets.back().start == start)
    return entry.buckets.back().summary.Merge(summary, entry.identity.is_real());
  entry.buckets.push_back({start, summary});
  ++points_;
}

absl::Status SeriesSet::AddAnswer(pb::SeriesList list) {
  if (!only_answer_ && entries_.empty()) {
    only_answer_ = std::move(list);
    return absl::OkStatus();
  }
  if (only_answer_) Unpack(*std::exchange(only_answer_, std::nullopt));
  Unpack(list);
  return CheckSize();
}

void SeriesSet::Unpack(const pb::SeriesList& list) {
  for (const pb::Series& series : list.series()) {
    Entry& entry = EntryOf(series, series.times().empty() ? 0 : *series.times().rbegin());
    entry.trend.Merge(Trend::From(series.trend()));
    for (int i = 0; i < series.times_size(); ++i) {
      if (keeps_samples()) {
        entry.samples.push_back({series.times(i), series.last(i)});
        ++points_;
      } else {
        AddBucket(BucketOf(series, i), entry);
      }
    }
  }
}

absl::Status SeriesSet::AddSet(SeriesSet other) {
  // Leaves behind the series that both have.
  entries_.merge(other.entries_);
  points_ += other.points_;
  for (auto& [key, more] : other.entries_) {
    Entry& entry = entries_.at(key);
    if (entry.has_start && more.labelled_as_of > entry.labelled_as_of) {
      entry.identity = std::move(more.identity);
      entry.labelled_as_of = more.labelled_as_of;
    }
    entry.samples.insert(entry.samples.end(), more.samples.begin(), more.samples.end());
    points_ -= more.buckets.size();
    for (const Bucket& bucket : more.buckets) AddBucket(bucket.summary, entry);
    entry.trend.Merge(more.trend);
  }
  return CheckSize();
}

absl::Status SeriesSet::CheckSize() {
  const size_t more = points_ - std::exchange(points_counted_, points_);
  const size_t total = all_points_ == nullptr ? points_ : all_points_->fetch_add(more) + more;
  if (total <= kMaxSeriesPoints) return absl::OkStatus();
  return Error(Code::kResourceExhausted, "the answer has over {} points; ask for a longer step or a shorter time",
               kMaxSeriesPoints);
}

pb::SeriesList SeriesSet::Finish() {
  if (only_answer_) return *std::exchange(only_answer_, std::nullopt);
  pb::SeriesList list;
  for (auto& [key, entry] : entries_) {
    if (entry.samples.empty() && entry.buckets.empty()) continue;
    pb::Series& series = *list.add_series() = std::move(entry.identity);
    if (request_.with_trend()) *series.mutable_trend() = entry.trend.ToMessage();
    SortByTime(entry.samples);
    for (const Sample& sample : entry.samples) {
      series.add_times(sample.time);
      series.add_last(sample.value);
    }
    if (!std::ranges::is_sorted(entry.buckets, {}, &Bucket::start))
      std::ranges::stable_sort(entry.buckets, {}, &Bucket::start);
    Summary merged;
    for (size_t i = 0; i < entry.buckets.size(); ++i) {
      merged.Merge(entry.buckets[i].summary, series.is_real());
      if (i + 1 == entry.buckets.size() || entry.buckets[i + 1].start != entry.buckets[i].start)
        AppendBucket(std::exchange(merged, {}), series);
    }
  }
  entries_.clear();
  return list;
}

}  // namespace fleetprof
