#include "query/series/series_reader.h"

#include <list>

#include "base/parallel.h"
#include "query/series/pieces.h"

namespace fleetprof {
namespace {

// Many small devices share a call, and many calls keep the cores busy.
constexpr size_t kJobsInAShare = 32;
constexpr size_t kWantsInACall = 128;

// What a piece has of one name: a page, or one part's tracks.
struct Holding {
  const Piece* piece;
  TimeRange span;
  bool is_tangled = false;
  std::string page;
  RawTracks tracks;
};

// Puts one job's series together, stretch by stretch.
class Assembler {
 public:
  Assembler(Reading& reading, const SeriesJob& job)
      : reading_(reading),
        device_(*job.device),
        query_(*job.query),
        shape_{{query_.grouping}, query_.step, query_.with_peaks} {}

  absl::Status AddStretch(std::span<const Piece> pieces, std::span<pb::Fetched> fetched) {
    for (size_t i = 0; i < pieces.size(); ++i) FP_RETURN_IF_ERROR(Hold(pieces[i], fetched[i]));
    std::list<std::vector<Piece>> finer;
    while (!finer.emplace_back(RefineTangled()).empty()) {
      std::vector<Wanted> wanted;
      for (const Piece& piece : finer.back()) wanted.push_back(piece.ToWanted(query_));
      FP_ASSIGN_OR_RETURN(std::vector<pb::Fetched> more, reading_.Fetch(std::move(wanted)));
      for (size_t i = 0; i < more.size(); ++i) FP_RETURN_IF_ERROR(Hold(finer.back()[i], more[i]));
    }
    for (const auto& [name, holdings] : std::exchange(holdings_, {})) {
      SeriesSet& set = sets_.try_emplace(name, shape_, kMaxSeriesPoints).first->second;
      FP_RETURN_IF_ERROR(Add(name, holdings, set));
    }
    return absl::OkStatus();
  }

  DeviceSeries Finish() {
    for (auto& [name, set] : sets_) {
      for (auto& [id, points] : set.Finish()) {
        if (!shape_.Wants(id)) continue;
        Series next{std::move(points), device_.name, name, id};
        if (!found_.series.empty() && found_.series.back().name == name) MakeRealFor(id, found_.series.back());
        const bool is_renamed =
            !found_.series.empty() && found_.series.back().name == name && found_.series.back().id.IsSameSeries(id);
        is_renamed ? Join(next, found_.series.back()) : found_.series.push_back(std::move(next));
      }
    }
    std::erase_if(found_.series, [](const Series& series) {
      return series.samples.empty() &&
             std::ranges::all_of(series.steps, [](const Step& step) { return step.count == 0 && step.at_peak == 0; });
    });
    return std::move(found_);
  }

 private:
  absl::Status Hold(const Piece& piece, pb::Fetched& fetched) {
    for (pb::Fetched::Page& page : *fetched.mutable_pages()) {
      const absl::StatusOr<PageHead> head = ReadPageHead(page.value());
      if (!head.ok()) reading_.NoteBadSummary(*piece.day, head.status());
      if (head.ok() && !head->span.Within(piece.range).empty()) {
        holdings_[page.name()].push_back(
            {&piece, head->span.Within(piece.range), head->is_tangled, std::move(*page.mutable_value())});
      }
    }
    for (pb::TrackExtract& extract : *fetched.mutable_extracts()) {
      FP_ASSIGN_OR_RETURN(auto by_name, UnpackExtract(std::move(extract)));
      for (auto& [name, tracks] : by_name) {
        for (const auto& frames : tracks.snapshots) {
          std::set<Nanos>& times = found_.snapshot_times[name];
          std::ranges::copy_if(frames->times, std::inserter(times, times.end()),
                               [&](Nanos time) { return piece.range.Holds(time); });
        }
        const TimeRange span = tracks.span.Within(piece.range);
        if (!span.empty()) holdings_[name].push_back({.piece = &piece, .span = span, .tracks = std::move(tracks)});
      }
    }
    return absl::OkStatus();
  }

  // Steps cannot be added to values that held at the same time, so finer pieces take their place.
  std::vector<Piece> RefineTangled() {
    const bool minds = query_.grouping != Grouping::kTrack || query_.with_peaks || query_.with_increase;
    std::set<const Piece*> tangled;
    for (auto& [name, holdings] : holdings_) {
      std::ranges::stable_sort(holdings, {}, [](const Holding& holding) { return holding.span.from; });
      Nanos reached = kNoTime.to;
      for (size_t i = 0; minds && i < holdings.size(); reached = std::max(reached, holdings[i++].span.to)) {
        const TimeRange& span = holdings[i].span;
        const bool overlaps =
            (i != 0 && span.from <= reached) || (i + 1 < holdings.size() && holdings[i + 1].span.from <= span.to);
        if (holdings[i].piece->has_steps() && (overlaps || holdings[i].is_tangled)) tangled.insert(holdings[i].piece);
      }
    }
    std::vector<Piece> finer;
    for (const Piece* piece : tangled) piece->Refine(finer);
    for (auto& [name, holdings] : holdings_)
      std::erase_if(holdings, [&](const Holding& each) { return tangled.contains(each.piece); });
    return finer;
  }

  // They are in order of their start.
  absl::Status Add(const std::string& name, const std::vector<Holding>& holdings, SeriesSet& set) {
    std::vector<const Holding*> together;
    Nanos reached = kNoTime.to;
    for (const Holding& holding : holdings) {
      if (holding.span.from > reached) FP_RETURN_IF_ERROR(AddSamples(std::exchange(together, {}), set));
      if (!holding.piece->has_steps()) {
        together.push_back(&holding);
        reached = std::max(reached, holding.span.to);
        continue;
      }
      const auto is_wanted = [&](const SeriesId& id) {
        if (query_.without_applications && id.is_application) return false;
        if (query_.with_peaks && id.grouping == Grouping::kDevice) return true;
        return shape_.Wants(id) && id.Fits(query_.labels) && (query_.limit == 0 || id.PageKey(name) > query_.after);
      };
      const absl::Status added = AddPage(holding.page, is_wanted, holding.piece->range, set);
      if (!absl::IsDataLoss(added)) FP_RETURN_IF_ERROR(added);
      if (!added.ok()) reading_.NoteBadSummary(*holding.piece->day, added);
    }
    return AddSamples(together, set);
  }

  // Their ranges may differ, so they are taken from the end of one to the end of the next.
  absl::Status AddSamples(const std::vector<const Holding*>& together, SeriesSet& set) const {
    std::set<Nanos> ends;
    for (const Holding* holding : together) {
      if (holding->piece->range.from != TimeRange().from) ends.insert(holding->piece->range.from - 1);
      ends.insert(holding->piece->range.to);
    }
    Nanos from = TimeRange().from;
    for (const Nanos to : ends) {
      std::vector<const RunSeries*> tracks;
      for (const Holding* holding : together) {
        if (!holding->span.Overlaps(from, to)) continue;
        for (const RunSeries& track : holding->tracks.series) {
          if (!IsLeftOut(track.id)) tracks.push_back(&track);
        }
      }
      if (!tracks.empty()) FP_RETURN_IF_ERROR(set.AddTracks(tracks, {from, to}));
      from = SaturatingAdd(to, 1);
    }
    return absl::OkStatus();
  }

  bool IsLeftOut(const SeriesId& track) const {
    return std::ranges::any_of(query_.left_out, [&](const SeriesId& id) {
      const std::optional<SeriesId> own = track.In(id.grouping);
      return own && own->IsSameSeries(id);
    });
  }

  // A counter whose values were whole at first is still one series.
  static void MakeRealFor(const SeriesId& later, Series& series) {
    SeriesId real = series.id;
    if (std::exchange(real.is_real, true) || later.grouping != Grouping::kTrack || !real.IsSameSeries(later)) return;
    series.id = std::move(real);
    const auto convert = [](int64_t& value) { value = RealCell(static_cast<double>(value)); };
    for (Sample& sample : series.samples) convert(sample.value);
    for (Step& step : series.steps) {
      for (int64_t* value : {&step.first, &step.last, &step.min, &step.max, &step.at_peak}) convert(*value);
    }
  }

  static void Join(const Series& other, Series& series) {
    if (other.Whole().last_time > series.Whole().last_time) series.id.details = other.id.details;
    for (const Step& step : other.steps) MergeStep(step, series.id.is_real, series.steps);
    const auto middle = series.samples.insert(series.samples.end(), other.samples.begin(), other.samples.end());
    std::ranges::inplace_merge(series.samples, middle, {}, &Sample::time);
  }

  Reading& reading_;
  const PlannedDevice& device_;
  const SeriesQuery& query_;
  const SeriesShape shape_;
  std::map<std::string, std::vector<Holding>> holdings_;
  std::map<std::string, SeriesSet> sets_;
  DeviceSeries found_;
};

absl::Status ReadShare(Reading& reading, std::span<const SeriesJob> jobs, size_t first_job,
                       const SeriesVisitor& visit) {
  struct Stretch {
    size_t job;
    std::vector<Piece> pieces;
  };
  std::vector<Stretch> stretches;
  for (size_t job = 0; job < jobs.size(); ++job) {
    for (std::vector<Piece>& pieces : CutIntoPieces(*jobs[job].device, *jobs[job].query))
      stretches.push_back({job, std::move(pieces)});
  }
  std::optional<Assembler> assembler;
  for (auto next = stretches.begin(); next != stretches.end();) {
    std::vector<Wanted> wanted;
    auto end = next;
    for (size_t weight = 0; end != stretches.end() && weight < kWantsInACall; ++end) {
      for (const Piece& piece : end->pieces) {
        wanted.push_back(piece.ToWanted(*jobs[end->job].query));
        weight += piece.kind == Piece::Kind::kPartsOfHour ? piece.summary->parts() : 1;
      }
    }
    FP_ASSIGN_OR_RETURN(std::vector<pb::Fetched> fetched, reading.Fetch(std::move(wanted)));
    for (std::span rest(fetched); next != end; rest = rest.subspan(next++->pieces.size())) {
      if (!assembler) assembler.emplace(reading, jobs[next->job]);
      FP_RETURN_IF_ERROR(assembler->AddStretch(next->pieces, rest.first(next->pieces.size())));
      if (std::next(next) != stretches.end() && std::next(next)->job == next->job) continue;
      FP_RETURN_IF_ERROR(visit(first_job + next->job, assembler->Finish()));
      assembler.reset();
    }
  }
  return absl::OkStatus();
}

}  // namespace

Step Series::Whole() const {
  Step whole = steps.empty() ? Step() : steps.front();
  for (size_t i = 1; i < steps.size(); ++i) whole.Merge(steps[i], id.is_real);
  for (const Sample& sample : samples) whole.Append(sample.value, 1, sample.time, sample.time, id.is_real);
  return whole;
}

std::vector<PlannedDevice> ListPlannedDevices(const Reading& reading, const std::string& group_label) {
  std::map<std::pair<std::string_view, std::string_view>, PlannedDevice> devices;
  const auto find = [&](const std::string& name, const Labels& labels) -> PlannedDevice* {
    const auto group = std::ranges::find(labels, group_label, &pb::Label::key);
    if (!group_label.empty() && group == labels.end()) return nullptr;
    return &devices[{name, group_label.empty() ? std::string_view() : group->value()}];
  };
  for (const PlannedPart* part : reading.parts()) {
    const bool has_samples = part->info.has_start_ns() && !part->is_covered;
    PlannedDevice* device = has_samples ? find(part->info.session().device(), part->info.session().labels()) : nullptr;
    if (device == nullptr) continue;
    device->parts.push_back(part);
    device->span = device->span.With({part->info.start_ns(), part->info.end_ns()});
  }
  for (const PlannedDay& day : reading.plan().days) {
    PlannedDevice* device = find(day.summary.device(), day.summary.labels());
    if (device == nullptr) continue;
    device->days.push_back(&day);
    for (const pb::Summary& hour : day.summary.hours())
      device->span = device->span.With({hour.start_ns(), hour.end_ns()});
  }
  std::vector<PlannedDevice> list;
  list.reserve(devices.size());
  for (auto& [key, device] : devices) {
    std::tie(device.name, device.group) = key;
    list.push_back(std::move(device));
  }
  return list;
}

absl::Status ReadSeries(Reading& reading, std::span<const SeriesJob> jobs, const SeriesVisitor& visit) {
  const size_t size = std::clamp<size_t>(jobs.size() / 4, 1, kJobsInAShare);
  return OnAllCores((jobs.size() + size - 1) / size, [&](size_t share) {
    return ReadShare(reading, jobs.subspan(share * size, std::min(size, jobs.size() - (share * size))), share * size,
                     visit);
  });
}

absl::StatusOr<std::vector<Series>> ReadAllSeries(Reading& reading, std::span<const PlannedDevice> devices,
                                                  const SeriesQuery& query) {
  std::vector<SeriesJob> jobs;
  for (const PlannedDevice& device : devices) jobs.push_back({&device, &query});
  std::vector<std::vector<Series>> by_device(jobs.size());
  std::atomic<size_t> points = 0;
  FP_RETURN_IF_ERROR(ReadSeries(reading, jobs, [&](size_t job, DeviceSeries found) {
    for (const Series& series : found.series) points += series.samples.size() + series.steps.size();
    by_device[job] = std::move(found.series);
    return points <= kMaxSeriesPoints ? absl::OkStatus() : TooManyPoints(kMaxSeriesPoints);
  }));
  std::vector<Series> all;
  for (std::vector<Series>& own : by_device) std::ranges::move(own, std::back_inserter(all));
  return all;
}

absl::StatusOr<TrackNames> ReadTrackNames(Reading& reading, std::span<const PlannedDevice> devices) {
  std::vector<Wanted> wanted;
  for (const PlannedDevice& device : devices) {
    for (const PlannedPart* part : device.parts) wanted.push_back({.part = part});
    for (const PlannedDay* day : device.days) {
      const pb::DaySummary& summary = day->summary;
      if (summary.has_day()) wanted.emplace_back(Wanted{.day = day}).want.set_generation(summary.day().generation());
      for (const pb::Summary& hour : summary.hours()) {
        if (!summary.has_day() || !hour.is_in_day())
          wanted.emplace_back(Wanted{.day = day}).want.set_generation(hour.generation());
      }
    }
  }
  for (Wanted& each : wanted) each.want.set_kind(pb::Want::NAMES);
  std::mutex mutex;
  TrackNames names;
  FP_RETURN_IF_ERROR(OnAllCores((wanted.size() + kWantsInACall - 1) / kWantsInACall, [&](size_t call) -> absl::Status {
    const auto own = std::span(wanted).subspan(call * kWantsInACall,
                                               std::min(kWantsInACall, wanted.size() - (call * kWantsInACall)));
    FP_ASSIGN_OR_RETURN(const std::vector<pb::Fetched> all, reading.Fetch({own.begin(), own.end()}));
    const std::lock_guard lock(mutex);
    for (const pb::Fetched& fetched : all) {
      for (const pb::TrackName& name : fetched.names()) {
        uint32_t& most = names[{name.name(), name.unit()}];
        most = std::max(most, name.series());
      }
    }
    return absl::OkStatus();
  }));
  return names;
}

}  // namespace fleetprof
