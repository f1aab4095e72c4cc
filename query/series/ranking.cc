#include "query/series/ranking.h"

#include <cmath>
#include <numeric>

#include "proto/track_names.h"
#include "query/series/leak_score.h"

namespace fleetprof {
namespace {

// The exact figures of so many devices are held at a time.
constexpr size_t kDevicesInARound = 256;
// Plugins sample at their own times.
constexpr Nanos kUsualLongestInterval = kMinute;

// A leak shows in some dozens of steps. Each divides the next.
Nanos StepToJudge(TimeRange span) {
  const double length = static_cast<double>(span.to) - static_cast<double>(span.from);
  if (length >= 12 * static_cast<double>(kHour)) return kCoarseStep;
  if (length >= 2 * static_cast<double>(kFineStep)) return kFineStep;
  for (const Nanos step : {30 * kSecond, 10 * kSecond, kSecond, 100 * kMillisecond, 10 * kMillisecond}) {
    if (length >= 8 * static_cast<double>(step)) return step;
  }
  return kMillisecond;
}

// Says which series have not ended.
class Present {
 public:
  Present(const PlannedDevice& device, TimeRange range, const std::vector<Step>& wholes)
      : end_(std::min(device.span.to, range.to)) {
    for (const Step& whole : wholes) latest_ = std::max(latest_, whole.last_time);
  }

  bool Has(const Step& whole) const {
    const Nanos interval =
        WrappingSub(whole.last_time, whole.first_time) / static_cast<Nanos>(std::max<uint64_t>(whole.count - 1, 1));
    return whole.held_until >= latest_ &&
           whole.held_until >= SaturatingAdd(end_, -std::max(kUsualLongestInterval, 2 * interval));
  }

 private:
  Nanos end_;
  Nanos latest_ = kNoTime.to;
};

std::vector<Step> WholesOf(const std::vector<Series>& list) {
  std::vector<Step> wholes(list.size());
  std::ranges::transform(list, wholes.begin(), &Series::Whole);
  return wholes;
}

class Ranker {
 public:
  Ranker(Reading& reading, const RankingQuestion& question)
      : reading_(reading),
        question_(question),
        range_(question.series.range),
        devices_(ListPlannedDevices(reading, question.group)),
        bounds_(devices_.size(), HUGE_VAL),
        scores_(devices_.size()) {}

  absl::StatusOr<std::vector<Ranked>> Run() {
    const bool reads_all = !question_.group.empty() || devices_.size() <= question_.limit;
    if (judges_leaks() || !reads_all) FP_RETURN_IF_ERROR(Survey());
    std::vector<size_t> order(devices_.size());
    std::iota(order.begin(), order.end(), 0);
    if (!reads_all) std::ranges::stable_sort(order, std::greater(), [&](size_t device) { return bounds_[device]; });
    std::vector<Ranked> leaders;
    auto next = order.begin();
    for (size_t round = reads_all ? kDevicesInARound : question_.limit;;
         round = std::min(2 * round, kDevicesInARound)) {
      std::vector<size_t> chosen;
      for (; chosen.size() < round && next != order.end() && (reads_all || MayLead(*next, leaders)); ++next)
        chosen.push_back(*next);
      if (chosen.empty()) break;
      FP_RETURN_IF_ERROR(Measure(chosen, leaders));
      KeepFirst(leaders);
    }
    for (auto& [key, group] : groups_) {
      for (double& figure : group.figures) figure /= static_cast<double>(group.members);
      group.merit /= static_cast<double>(group.members);
      leaders.push_back(std::move(group));
    }
    KeepFirst(leaders);
    return leaders;
  }

 private:
  bool judges_leaks() const { return question_.by == Figure::kGrowth && !question_.lowest_first; }
  double MeritOf(double figure) const {
    return std::isnan(figure) ? -HUGE_VAL : (question_.lowest_first ? -figure : figure);
  }

  // Of equal merits, the first device's comes first.
  bool MayLead(size_t device, const std::vector<Ranked>& leaders) const {
    if (bounds_[device] == -HUGE_VAL) return false;
    return leaders.size() < question_.limit || bounds_[device] > leaders.back().merit ||
           (bounds_[device] == leaders.back().merit && devices_[device].name < leaders.back().device);
  }

  void KeepFirst(std::vector<Ranked>& leaders) const {
    std::ranges::stable_sort(leaders, {},
                             [](const Ranked& each) { return std::pair(-each.merit, std::string_view(each.device)); });
    leaders.resize(std::min(leaders.size(), question_.limit));
  }

  // Reads whole steps, so that it needs no sample at the start of the range.
  absl::Status Survey() {
    std::map<Nanos, SeriesQuery> queries;
    std::vector<SeriesJob> jobs;
    for (const PlannedDevice& device : devices_) {
      const Nanos step = StepToJudge(device.span.Within(range_));
      SeriesQuery& query = queries.try_emplace(step, question_.series).first->second;
      query.step = step;
      query.range.from = FloorTo(range_.from, step);
      jobs.push_back({&device, &query});
    }
    return ReadSeries(reading_, jobs, [&](size_t device, const DeviceSeries& found) {
      const std::vector<Step> wholes = WholesOf(found.series);
      const Present present(devices_[device], range_, wholes);
      bounds_[device] = -HUGE_VAL;
      for (size_t i = 0; i < wholes.size(); ++i) {
        const Series& series = found.series[i];
        if (wholes[i].last_time < range_.from) continue;
        // One that has ended may have died of it, but is less urgent.
        const double bound = judges_leaks()
                                 ? LeakScore(series.steps, series.id.is_real) / (present.Has(wholes[i]) ? 1 : 2)
                                 : BoundOf(series, wholes[i]);
        if (judges_leaks()) scores_[device].push_back({series.id.PageKey(series.name), bound});
        bounds_[device] = std::max(bounds_[device], bound);
      }
      return absl::OkStatus();
    });
  }

  // No less than its merit, whichever samples of its first step are in the range.
  double BoundOf(const Series& series, const Step& whole) const {
    const auto of = [&](int64_t value) { return ToDouble(value, series.id.is_real); };
    const auto best = [&](double a, double b) { return std::max(MeritOf(a), MeritOf(b)); };
    const Step& edge = series.steps.front();
    const auto later = static_cast<double>(whole.count - edge.count);
    switch (question_.by) {
      case Figure::kLast:
      case Figure::kNow: return MeritOf(of(whole.last));
      case Figure::kGrowth: return best(of(whole.last) - of(edge.min), of(whole.last) - of(edge.max));
      case Figure::kRate: return HUGE_VAL;
      case Figure::kMax: return best(of(whole.max), of(whole.min));
      case Figure::kMean: break;
    }
    const auto mean_with = [&](double samples, int64_t value) {
      return (whole.sum - edge.sum + (samples * of(value))) / (later + samples);
    };
    const auto samples = static_cast<double>(edge.count);
    const double bound =
        std::max(best(mean_with(samples, edge.min), mean_with(samples, edge.max)), MeritOf(mean_with(0, edge.max)));
    // With room for rounding.
    return bound + (std::abs(bound) * 1e-9);
  }

  absl::Status Measure(const std::vector<size_t>& chosen, std::vector<Ranked>& leaders) {
    SeriesQuery query = question_.series;
    query.step = kWholeRange;
    std::vector<SeriesJob> jobs;
    jobs.reserve(chosen.size());
    for (const size_t device : chosen) jobs.push_back({&devices_[device], &query});
    std::vector<std::vector<std::pair<SeriesId, Ranked>>> measured(jobs.size());
    FP_RETURN_IF_ERROR(ReadSeries(reading_, jobs, [&](size_t job, const DeviceSeries& found) {
      measured[job] = MeasureDevice(chosen[job], found.series);
      return absl::OkStatus();
    }));
    for (size_t job = 0; job < jobs.size(); ++job) {
      for (auto& [id, entry] : measured[job]) {
        if (question_.group.empty()) entry.labels = id.Unpack();
        question_.group.empty() ? leaders.push_back(std::move(entry)) : AddToGroup(jobs[job].device->group, id, entry);
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::pair<SeriesId, Ranked>> MeasureDevice(size_t device, const std::vector<Series>& list) const {
    const std::vector<Step> wholes = WholesOf(list);
    const Present present(devices_[device], range_, wholes);
    const std::map<std::string, double> scores(scores_[device].begin(), scores_[device].end());
    std::vector<std::pair<SeriesId, Ranked>> entries;
    for (size_t i = 0; i < list.size(); ++i) {
      const Step& whole = wholes[i];
      const SeriesId& id = list[i].id;
      const double last = ToDouble(whole.last, id.is_real);
      const double growth = Difference(whole.last, whole.first, id.is_real);
      const double seconds = static_cast<double>(WrappingSub(whole.last_time, whole.first_time)) / kSecond;
      Ranked entry{list[i].device,
                   {},
                   id.unit,
                   {last, ToDouble(whole.max, id.is_real), whole.sum / static_cast<double>(whole.count), growth,
                    present.Has(whole) ? last : NAN, seconds > 0 ? growth / seconds : 0},
                   {whole.first_time, whole.last_time}};
      entry.merit = MeritOf(entry.figures[static_cast<size_t>(question_.by)]);
      // Its score is of whole steps, and may owe something to a rise before the range.
      if (const auto score = scores.find(id.PageKey(list[i].name)); judges_leaks())
        entry.merit = std::min(growth, score == scores.end() ? 0 : score->second);
      if (entry.merit != -HUGE_VAL) entries.emplace_back(id, std::move(entry));
    }
    if (!question_.group.empty()) return entries;
    std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second.merit; });
    entries.resize(std::min(entries.size(), question_.limit));
    return entries;
  }

  void AddToGroup(const std::string& value, const SeriesId& id, const Ranked& member) {
    const std::string& key = question_.group;
    const std::string program(id.program());
    Ranked& group = groups_[{value, program, id.unit}];
    if (++group.members == 1) {
      AddLabel(group.labels, key, value);
      const std::optional<std::string_view> process = id.Find(tracks::kProcessLabel);
      if (process && key != tracks::kProcessLabel)
        AddLabel(group.labels, std::string(tracks::kProcessLabel), std::string(*process));
      if (program != process.value_or("") && key != tracks::kProgramLabel)
        AddLabel(group.labels, std::string(tracks::kProgramLabel), program);
      group.unit = member.unit;
      group.span = member.span;
    }
    group.span = group.span.With(member.span);
    group.merit += member.merit;
    for (size_t i = 0; i < group.figures.size(); ++i) group.figures[i] += member.figures[i];
  }

  Reading& reading_;
  const RankingQuestion& question_;
  const TimeRange range_;
  const std::vector<PlannedDevice> devices_;
  // By device: the most merit that any of its series can have, and by their keys, their scores as leaks.
  std::vector<double> bounds_;
  std::vector<std::vector<std::pair<std::string, double>>> scores_;
  std::map<std::tuple<std::string, std::string, std::string>, Ranked> groups_;
};

}  // namespace

TimeRange RangeToPlan(const RankingQuestion& question) {
  const TimeRange& range = question.series.range;
  return {FloorTo(range.from, StepToJudge(range)), range.to};
}

absl::StatusOr<std::vector<Ranked>> Rank(Reading& reading, const RankingQuestion& question) {
  return Ranker(reading, question).Run();
}

}  // namespace fleetprof
