#include "query/metrics/fleet_gauges.h"

#include <fnmatch.h>

#include <algorithm>

namespace fleetprof {
namespace {

constexpr char kCounterMetric[] = "fleetprof_application_value";
constexpr char kOmittedMetric[] = "fleetprof_omitted_series";
constexpr char kOmittedHelp[] = "Series that the cap left out of this scrape; those of processes are summed as other.";

prometheus::Labels LabelsOf(const pb::DeviceInfo& device, const pb::GaugeSet::Gauge& gauge) {
  prometheus::Labels labels = {{"device", device.session().device()}};
  for (const pb::Label& label : gauge.labels()) labels.emplace(label.key(), label.value());
  return labels;
}

// The series of one process, which are shown or left out together.
struct ProcessSeries {
  struct One {
    const pb::DeviceInfo* device;
    const tracks::Gauge* metric;
    const pb::GaugeSet::Gauge* gauge;
  };
  std::vector<One> series;
  double memory = 0;
  double load = 0;
};
// By device and pid.
using Processes = std::map<std::pair<std::string_view, std::string_view>, ProcessSeries>;

void AddProcesses(const Processes& processes, size_t cap, Families& families) {
  std::vector<const ProcessSeries*> ranked;
  for (const auto& [name, process] : processes) ranked.push_back(&process);
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const ProcessSeries* p) { return std::pair(p->memory, p->load); });
  size_t wanted = 0;
  for (const ProcessSeries* process : ranked) {
    wanted += process->series.size();
    for (const auto& [device, metric, gauge] : process->series) {
      prometheus::Labels labels = LabelsOf(*device, *gauge);
      if (wanted > cap) labels = {{"device", labels["device"]}, {"gpu", labels["gpu"]}, {"process", "other"}};
      families.Gauge(metric->metric, metric->help, InBaseUnits(gauge->value(), metric->unit), std::move(labels));
    }
    if (wanted > cap)
      families.Gauge(kOmittedMetric, kOmittedHelp, static_cast<double>(process->series.size()), {{"kind", "process"}});
  }
}

void AddDevice(const Fleet& fleet, const pb::DeviceInfo& device, Processes& processes, Families& families) {
  const prometheus::Labels own = {{"device", device.session().device()}};
  families.Gauge("fleetprof_device_last_seen_timestamp_seconds", "When the log last received a record of a device.",
                 InSeconds(device.last_receipt_ns()), own);
  if (const Fleet::State state = fleet.StateOf(device); state != Fleet::State::kUnknown) {
    families.Gauge("fleetprof_device_up", "1 while a device sends, 0 once it is silent; absent while lag hides which.",
                   state == Fleet::State::kLive ? 1 : 0, own);
  }
  std::optional<Nanos> sampled;
  for (const pb::GaugeSet& set : device.gauge_sets()) {
    const tracks::Gauge* known = tracks::FindGauge(set.track(), set.unit());
    if (known == nullptr || !set.application().empty()) continue;
    sampled = std::max(sampled.value_or(set.sampled_ns()), set.sampled_ns());
    for (const pb::GaugeSet::Gauge& gauge : set.gauges()) {
      const auto pid = std::ranges::find(gauge.labels(), tracks::kPidLabel, &pb::Label::key);
      if (pid == gauge.labels().end()) {
        families.Gauge(known->metric, known->help, InBaseUnits(gauge.value(), set.unit()), LabelsOf(device, gauge));
        continue;
      }
      ProcessSeries& process = processes[{device.session().device(), pid->value()}];
      process.series.push_back({&device, known, &gauge});
      (known->unit == tracks::kBytes ? process.memory : process.load) += gauge.value();
    }
  }
  if (!sampled) return;
  families.Gauge("fleetprof_device_sample_timestamp_seconds",
                 "When a device's newest gauge was sampled, on its own clock.", InSeconds(*sampled), own);
}

void AddCounters(const Fleet& fleet, const MetricsOptions& options, Families& families) {
  size_t wanted = 0;
  for (const pb::DeviceInfo& device : fleet.devices) {
    for (const pb::GaugeSet& set : device.gauge_sets()) {
      const auto matches = [&](const std::string& name) { return fnmatch(name.c_str(), set.track().c_str(), 0) == 0; };
      if (set.application().empty() || set.gauges().empty() || std::ranges::none_of(options.counters, matches))
        continue;
      if (++wanted > options.max_series) {
        families.Gauge(kOmittedMetric, kOmittedHelp, 1, {{"kind", "application"}});
        continue;
      }
      prometheus::Labels labels = LabelsOf(device, set.gauges(0));
      labels.insert({{"name", set.track()}, {"unit", set.unit()}});
      families.Gauge(kCounterMetric, "The latest value of an application's counter.", set.gauges(0).value(), labels);
    }
  }
}

}  // namespace

void AddFleet(const Answer<Fleet>& fleet, const MetricsOptions& options, Families& families) {
  const auto unanswered = std::ranges::count(fleet.coverage.missing, "worker", &Coverage::Missing::kind);
  families.Gauge("fleetprof_unreachable_workers", "Workers whose devices are missing from this scrape.",
                 static_cast<double>(unanswered));
  families.Gauge("fleetprof_log_up", "0 if the log did not answer.",
                 std::ranges::count(fleet.coverage.missing, "log", &Coverage::Missing::kind) == 0 ? 1 : 0);
  families.Gauge("fleetprof_unread_records", "Records in partitions that have a worker, which it has yet to read.",
                 static_cast<double>(fleet.data.unread_records));
  families.Gauge("fleetprof_lagging_partitions", "Partitions without a worker, or so far behind that gauges expire.",
                 static_cast<double>(fleet.data.lagging_partitions));
  for (const char* kind : {"process", "application"}) families.Gauge(kOmittedMetric, kOmittedHelp, 0, {{"kind", kind}});
  Processes processes;
  for (const pb::DeviceInfo& device : fleet.data.devices) AddDevice(fleet.data, device, processes, families);
  AddProcesses(processes, options.max_series, families);
  AddCounters(fleet.data, options, families);
}

}  // namespace fleetprof
