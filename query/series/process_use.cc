#include "query/series/process_use.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "proto/track_names.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

// Plugins sample at their own times, so a list counts as current if it is this close to the device's newest.
constexpr Nanos kLongestInterval = kMinute;

std::string KeyOf(const pb::Series& series) {
  std::string key = series.device();
  for (const pb::Label& label : series.labels()) {
    if (label.key() == tracks::kPidLabel || label.key() == tracks::kStartedLabel || label.key() == tracks::kBootLabel ||
        label.key() == tracks::kPidUseLabel)
      key.append(1, '\0').append(label.value());
  }
  return key;
}

double Merit(const ProcessUse& process, size_t resource) {
  return std::isnan(process.amounts[resource]) ? 0 : process.amounts[resource];
}

std::vector<ProcessUse> ChooseGreatest(const std::map<std::string, ProcessUse>& processes, size_t limit) {
  std::array<std::vector<const ProcessUse*>, ProcessUse::kResources> orders;
  for (size_t resource = 0; resource < orders.size(); ++resource) {
    for (const auto& [key, process] : processes) {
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

}  // namespace

std::vector<pb::SeriesRequest> ProcessUseRequests() {
  std::vector<pb::SeriesRequest> requests;
  for (const std::string_view name :
       {tracks::kGpuProcessMemory, tracks::kProcessCpu, tracks::kProcessMemory, tracks::kGpuMemory, tracks::kGpuUp}) {
    pb::SeriesRequest& request = requests.emplace_back();
    request.set_name(std::string(name));
    request.set_summary_only(true);
    request.set_without_applications(true);
  }
  requests[ProcessUse::kGpuMemory].set_sum_over(std::string(tracks::kGpuLabel));
  return requests;
}

std::vector<ProcessUse> ListProcessUse(const std::vector<pb::SeriesList>& lists, size_t limit) {
  std::map<std::string_view, std::array<Nanos, ProcessUse::kResources>> newest;
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const pb::Series& series : lists[i].series()) {
      Nanos& time = newest[series.device()][i < ProcessUse::kResources ? i : size_t{ProcessUse::kGpuMemory}];
      time = std::max(time, BucketOf(series, 0).last_time);
    }
  }
  std::map<std::string, ProcessUse> processes;
  for (size_t resource = 0; resource < ProcessUse::kResources; ++resource) {
    for (const pb::Series& series : lists[resource].series()) {
      const Summary summary = BucketOf(series, 0);
      const auto& times = newest[series.device()];
      if (summary.last_time < times[resource] || summary.last_time < std::ranges::max(times) - kLongestInterval)
        continue;
      ProcessUse& process =
          processes.try_emplace(KeyOf(series), ProcessUse{series.device(), series.labels(), {NAN, NAN, NAN}})
              .first->second;
      process.amounts[resource] =
          ToDouble(summary.last, series.is_real()) * (series.unit() == tracks::kKibibytes ? 1024 : 1);
      process.time = std::max(process.time, summary.last_time);
    }
  }
  return ChooseGreatest(processes, limit);
}

}  // namespace fleetprof
