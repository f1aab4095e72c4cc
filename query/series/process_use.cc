#include "query/series/process_use.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

// Plugins sample at their own times, so a list counts as current if it is this close to the device's newest.
constexpr Nanos kLongestInterval = kMinute;
constexpr Nanos kLongestLookBack = 5 * kMinute;

// One for each Resource, and then those that say when the GPUs were last read.
constexpr std::array kUseTracks = {tracks::kGpuProcessMemory, tracks::kProcessCpu, tracks::kProcessMemory,
                                   tracks::kGpuMemory, tracks::kGpuUp};

double Merit(const ProcessUse& process, size_t resource) {
  return std::isnan(process.amounts[resource]) ? 0 : process.amounts[resource];
}

std::vector<ProcessUse> ChooseGreatest(const std::vector<ProcessUse>& processes, size_t limit) {
  std::array<std::vector<const ProcessUse*>, ProcessUse::kResources> orders;
  for (size_t resource = 0; resource < orders.size(); ++resource) {
    for (const ProcessUse& process : processes) {
      if (Merit(process, resource) > 0) orders[resource].push_back(&process);
    }
    std::ranges::stable_sort(orders[resource], std::greater(),
                             [&](const ProcessUse* each) { return Merit(*each, resource); });
  }
  std::set<const ProcessUse*> taken;
  std::vector<ProcessUse> chosen;
  for (size_t place = 0; place < processes.size(); ++place) {
    for (const auto& order : orders) {
      if (place < order.size() && chosen.size() < limit && taken.insert(order[place]).second)
        chosen.push_back(*order[place]);
    }
  }
  std::ranges::stable_sort(chosen, std::greater(), [](const ProcessUse& each) {
    return std::tuple(Merit(each, ProcessUse::kGpuMemory), Merit(each, ProcessUse::kCpu),
                      Merit(each, ProcessUse::kMemory));
  });
  return chosen;
}

// Only those that may be among the greatest of all devices.
std::vector<ProcessUse> ListDevicesUse(const std::vector<Series>& list, size_t limit) {
  const auto place_of = [](const Series& series) -> size_t {
    return std::ranges::find(kUseTracks, series.name) - kUseTracks.begin();
  };
  std::array<Nanos, ProcessUse::kResources> newest{};
  for (const Series& series : list) {
    Nanos& time = newest[place_of(series) < newest.size() ? place_of(series) : size_t{ProcessUse::kGpuMemory}];
    time = std::max(time, series.Whole().last_time);
  }
  std::map<std::string, ProcessUse> by_labels;
  for (const Series& series : list) {
    const size_t resource = place_of(series);
    const Step whole = series.Whole();
    if (resource >= newest.size() ||
        whole.held_until < std::max(newest[resource], std::ranges::max(newest) - kLongestInterval))
      continue;
    ProcessUse& process =
        by_labels.try_emplace(series.id.labels, ProcessUse{series.device, series.id.Unpack(), {NAN, NAN, NAN}})
            .first->second;
    process.amounts[resource] =
        ToDouble(whole.last, series.id.is_real) * (series.id.unit == tracks::kKibibytes ? 1024 : 1);
    process.time = std::max(process.time, whole.last_time);
  }
  std::vector<ProcessUse> processes;
  processes.reserve(by_labels.size());
  for (auto& [labels, process] : by_labels) processes.push_back(std::move(process));
  return ChooseGreatest(processes, ProcessUse::kResources * limit);
}

}  // namespace

absl::StatusOr<std::vector<ProcessUse>> ListProcessUse(Reading& reading, TimeRange range, size_t limit) {
  const std::vector<PlannedDevice> devices = ListPlannedDevices(reading);
  std::vector<SeriesQuery> queries(devices.size());
  std::vector<SeriesJob> jobs;
  for (size_t i = 0; i < devices.size(); ++i) {
    // A trace's counters may have been set long before its end.
    const Nanos from = FloorTo(SaturatingAdd(std::min(devices[i].span.to, range.to), -kLongestLookBack), kFineStep);
    queries[i] = {.names = {kUseTracks.begin(), kUseTracks.end()},
                  .grouping = Grouping::kOverGpus,
                  .step = kWholeRange,
                  .range = range.Within({from, range.to}),
                  .without_applications = true};
    jobs.push_back({&devices[i], &queries[i]});
  }
  std::vector<std::vector<ProcessUse>> by_device(jobs.size());
  FP_RETURN_IF_ERROR(ReadSeries(reading, jobs, [&](size_t job, const DeviceSeries& found) {
    by_device[job] = ListDevicesUse(found.series, limit);
    return absl::OkStatus();
  }));
  std::vector<ProcessUse> all;
  for (std::vector<ProcessUse>& own : by_device) std::ranges::move(own, std::back_inserter(all));
  return ChooseGreatest(all, limit);
}

}  // namespace fleetprof
