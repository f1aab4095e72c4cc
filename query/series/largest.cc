#include "query/series/largest.h"

#include "proto/track_names.h"

namespace fleetprof {
namespace {

// Moves all but the largest out of the list.
std::vector<Series> KeepLargest(std::vector<Series>& list, size_t count) {
  std::vector<std::pair<double, size_t>> ranks;
  for (size_t i = 0; i < list.size(); ++i) {
    const Step whole = list[i].Whole();
    ranks.emplace_back(-ToDouble(whole.count != 0 ? whole.max : whole.at_peak, list[i].id.is_real), i);
  }
  std::ranges::sort(ranks);
  std::vector<Series> kept;
  std::vector<Series> rest;
  for (const auto& [rank, index] : ranks)
    (count == 0 || kept.size() < count ? kept : rest).push_back(std::move(list[index]));
  list = std::move(kept);
  return rest;
}

std::vector<Series> AddUpPeaks(const std::vector<Series>& rest) {
  std::map<std::pair<std::string, SeriesId>, Series> sums;
  for (const Series& series : rest) {
    const SeriesId id = TotalIdOf(series.id);
    std::vector<Step>& steps =
        sums.try_emplace({series.device, id}, Series{{}, series.device, series.name, id}).first->second.steps;
    auto place = steps.begin();
    for (const Step& step : series.steps) {
      place = std::find_if(place, steps.end(), [&](const Step& each) { return each.start >= step.start; });
      if (place == steps.end() || place->start != step.start)
        place = steps.insert(place, {.start = step.start, .count = 1});
      place->max = place->at_peak =
          id.is_real ? RealCell(RealOf(place->max) + RealOf(step.at_peak)) : SaturatingAdd(place->max, step.at_peak);
    }
  }
  std::vector<Series> others;
  others.reserve(sums.size());
  for (auto& [key, sum] : sums) others.push_back(std::move(sum));
  return others;
}

absl::StatusOr<std::vector<Series>> ReadRest(Reading& reading, const PlannedDevice& device, SeriesQuery query,
                                             const std::vector<Series>& kept) {
  query.grouping = Grouping::kDevice;
  for (const Series& series : kept) {
    if (series.device == device.name) query.left_out.push_back(series.id);
  }
  return ReadAllSeries(reading, {&device, 1}, query);
}

}  // namespace

absl::StatusOr<LargestSeries> ReadLargest(Reading& reading, std::span<const PlannedDevice> devices, SeriesQuery query,
                                          const Aggregates& aggregates, size_t count) {
  const auto is_of_peaks = [](Aggregate aggregate) {
    return aggregate == Aggregate::kMax || aggregate == Aggregate::kPeak;
  };
  const bool peaks_will_do = count != 0 && query.step != 0 && std::ranges::all_of(aggregates, is_of_peaks);
  query.with_peaks |= peaks_will_do;
  LargestSeries largest;
  FP_ASSIGN_OR_RETURN(largest.series, ReadAllSeries(reading, devices, query));
  const std::vector<Series> rest = KeepLargest(largest.series, count);
  if (peaks_will_do &&
      std::ranges::none_of(rest, [](const Series& series) { return tracks::IsLevel(series.id.unit); })) {
    largest.others = AddUpPeaks(rest);
    return largest;
  }
  std::set<std::string_view> with_rest;
  for (const Series& series : rest) with_rest.insert(series.device);
  for (const PlannedDevice& device : devices) {
    if (!with_rest.contains(device.name)) continue;
    FP_ASSIGN_OR_RETURN(std::vector<Series> others, ReadRest(reading, device, query, largest.series));
    std::ranges::move(others, std::back_inserter(largest.others));
  }
  return largest;
}

}  // namespace fleetprof
