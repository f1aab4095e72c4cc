#include "query/series/series_set.h"

#include <algorithm>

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

Summary BucketOf(const pb::Series& series, int index) {
  if (series.count().empty()) return Summary::Of(series.times(index), series.last(index), 1, series.is_real());
  return {series.count(index), series.min(index),   series.max(index),       series.sum(index),
          series.last(index),  series.times(index), series.last_times(index)};
}

SeriesSet::Entry& SeriesSet::EntryOf(const pb::Series& series, Nanos as_of) {
  const bool has_start =
      std::ranges::find(series.labels(), tracks::kStartedLabel, &pb::Label::key) != series.labels().end();
  std::string key = series.device() + '\0' + series.name() + '\0';
  for (const pb::Label& label : series.labels()) {
    // A process whose start is known stays itself under another name, or in another group.
    if (has_start && (label.key() == tracks::kProcessLabel || label.key() == tracks::kContainerLabel ||
                      label.key() == tracks::kPodLabel))
      continue;
    // With each value's length, so that keys are unambiguous and numbers sort as numbers.
    key += fmt::format("{}={:08}{}", label.key(), label.value().size(), label.value());
  }
  key += fmt::format("{0}{1}{2}{0}{3}", '\0', series.unit(), series.is_real(), series.group());
  const auto [found, is_new] = entries_.try_emplace(std::move(key));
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
  FP_ASSIGN_OR_RETURN(const std::vector<TrackInfo> tracks,
                      request_.name().empty() ? ListTracks(part) : ListTracks(part, request_.name()));
  FP_ASSIGN_OR_RETURN(const std::vector<Labels> labels, ReadTrackLabels(part, tracks));
  std::map<Entry*, std::vector<const TrackInfo*>> to_sum;
  for (size_t i = 0; i < tracks.size(); ++i) {
    if (!HasLabels(labels[i], request_.labels())) continue;
    if (request_.without_applications() && tracks[i].family == tracks::kApplicationFamily) continue;
    pb::Series series;
    if (group != own.end()) series.set_group(group->value());
    series.set_device(part.info().session().device());
    series.set_name(ValidUtf8(tracks[i].name));
    series.set_unit(ValidUtf8(tracks[i].unit));
    series.set_is_real(tracks[i].is_real);
    for (const pb::Label& label : labels[i]) {
      if (!request_.sum_all() && label.key() != request_.sum_over()) *series.add_labels() = label;
    }
    if (request_.sum_over().empty() && !request_.sum_all()) {
      FP_RETURN_IF_ERROR(AddTrack(part, tracks[i], EntryOf(series, part.info().end_ns())));
    } else {
      to_sum[&EntryOf(series, part.info().end_ns())].push_back(&tracks[i]);
    }
  }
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
  const auto to_unix = [&](Nanos ts) { return SaturatingAdd(ts, part.info().unix_offset_ns()); };
  const TrackReader reader(part, track);
  std::vector<Sample> samples;
  for (size_t chunk = 0; chunk < reader.chunks(); ++chunk) {
    const TimeRange held = reader.range(chunk);
    if (!wanted.Overlaps(held.from, held.to)) continue;
    if (!keeps_samples() && !request_.with_trend() && wanted.Holds(held.from) && wanted.Holds(held.to) &&
        BucketStart(to_unix(held.from)) == BucketStart(to_unix(held.to))) {
      FP_ASSIGN_OR_RETURN(Summary summary, reader.Summarise(chunk, track.is_real));
      summary.first_time = to_unix(summary.first_time);
      summary.last_time = to_unix(summary.last_time);
      if (summary.count != 0) AddBucket(summary, entry);
      continue;
    }
    samples.clear();
    FP_RETURN_IF_ERROR(reader.Read(chunk, samples));
    FP_RETURN_IF_ERROR(AddSamples(samples, part.info(), entry));
  }
  return CheckSize();
}

absl::Status SeriesSet::AddSum(const PartReader& part, const std::vector<const TrackInfo*>& tracks, Entry& entry) {
  const TimeRange wanted = RangeIn(part.info());
  std::vector<Sample> samples;
  for (const TrackInfo* track : tracks) {
    const TrackReader reader(part, *track);
    std::vector<Sample> own;
    for (size_t chunk = 0; chunk < reader.chunks(); ++chunk) {
      if (wanted.Overlaps(reader.range(chunk).from, reader.range(chunk).to))
        FP_RETURN_IF_ERROR(reader.Read(chunk, own));
    }
    // Two samples of one track are two readings of one thing, and must not be added.
    CombineEqualTimes(own, [](int64_t /*earlier*/, int64_t later) { return later; });
    samples.insert(samples.end(), own.begin(), own.end());
    const auto by_time = [](const Sample& a, const Sample& b) { return a.time < b.time; };
    std::inplace_merge(samples.begin(), samples.end() - std::ssize(own), samples.end(), by_time);
    CombineEqualTimes(samples, [&](int64_t a, int64_t b) {
      return track->is_real ? RealCell(RealOf(a) + RealOf(b)) : WrappingAdd(a, b);
    });
  }
  return AddSamples(samples, part.info(), entry);
}

absl::Status SeriesSet::AddSamples(const std::vector<Sample>& samples, const pb::PartInfo& part, Entry& entry) {
  const TimeRange wanted = RangeIn(part);
  for (const Sample& sample : samples) {
    if (!wanted.Holds(sample.time)) continue;
    const Nanos time = SaturatingAdd(sample.time, part.unix_offset_ns());
    if (request_.with_trend()) entry.trend.Add(time, ToDouble(sample.value, entry.identity.is_real()));
    if (keeps_samples()) {
      entry.samples.push_back({time, sample.value});
      ++points_;
    } else {
      AddBucket(Summary::Of(time, sample.value, 1, entry.identity.is_real()), entry);
    }
  }
  return CheckSize();
}

Nanos SeriesSet::BucketStart(Nanos time) const {
  return request_.summary_only() ? 0 : FloorTo(time, request_.step_ns());
}

void SeriesSet::AddBucket(const Summary& summary, Entry& entry) {
  const Nanos start = BucketStart(summary.first_time);
  if (entry.buckets.empty() || entry.buckets.back().start != start) {
    entry.buckets.push_back({start});
    ++points_;
  }
  entry.buckets.back().summary.Merge(summary, entry.identity.is_real());
}

absl::Status SeriesSet::AddAnswer(const pb::SeriesList& list) {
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
  return CheckSize();
}

absl::Status SeriesSet::CheckSize() const {
  if (points_ <= kMaxSeriesPoints) return absl::OkStatus();
  return Error(Code::kResourceExhausted, "the answer has over {} points; ask for a longer step or a shorter time",
               kMaxSeriesPoints);
}

pb::SeriesList SeriesSet::Finish() {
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
