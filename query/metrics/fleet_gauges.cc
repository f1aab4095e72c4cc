#include "query/metrics/fleet_gauges.h"

#include <absl/strings/ascii.h>
#include <fnmatch.h>

#include <deque>

#include <algorithm>
#include "query/metrics/track_metrics.h"

namespace fleetprof {
namespace {

constexpr char kCounterMetric[] = "fleetprof_application_value";
constexpr char kOmittedMetric[] = "fleetprof_omitted_series";
constexpr char kOmittedHelp[] =
    "Series left out of this scrape: over the cap, where those of processes are summed as other; or invalid.";

// Empty if there is none.
std::string_view ValueOfLabel(const LabelViews& labels, std::string_view key) {
  const auto found = std::ranges::find(labels, key, &LabelViews::value_type::first);
  return found == labels.end() ? "" : found->second;
}

void AddDeviceLabel(std::string_view device, LabelViews& labels) { labels.insert(labels.begin(), {"device", device}); }

// The series of one process, which are shown or left out together.
struct ProcessSeries {
  std::string_view device;
  std::vector<std::pair<const tracks::Gauge*, PackedGauge>> series;
  double memory = 0;
  double load = 0;
};
// The processes' series of one kind.
struct Processes {
  // In order of device and pid.
  std::vector<ProcessSeries> listed;
  // Those that the workers have summed already.
  size_t summed = 0;
};
// The cap's room goes to the first, and then to the second.
struct AllProcesses {
  Processes of_gpus;
  Processes of_hosts;
};

// Returns the room that is left.
size_t AddProcesses(Processes& all, size_t cap, std::string_view kind, Families& families) {
  std::vector<ProcessSeries>& processes = all.listed;
  size_t total = 0;
  for (const ProcessSeries& process : processes) total += process.series.size();
  if (total > cap) {
    std::ranges::stable_sort(processes, std::greater(),
                             [](const ProcessSeries& each) { return std::pair(each.memory, each.load); });
  }
  size_t wanted = 0;
  size_t omitted = all.summed;
  LabelViews labels;
  for (const ProcessSeries& process : processes) {
    wanted += process.series.size();
    for (const auto& [metric, gauge] : process.series) {
      const double value = *gauge.Unpack(labels);
      AddDeviceLabel(process.device, labels);
      if (wanted > cap) {
        labels = {{"device", process.device}, {"gpu", ValueOfLabel(labels, tracks::kGpuLabel)}, {"process", "other"}};
        ++omitted;
      }
      families.Gauge(MetricOf(*metric).name, MetricOf(*metric).help, InBaseUnits(value, metric->unit), labels);
    }
  }
  families.Gauge(kOmittedMetric, kOmittedHelp, static_cast<double>(omitted), {{"kind", kind}});
  return cap - std::min(cap, total);
}

// A label of the session as Prometheus can take it, and apart from those that it and we give.
std::string LabelNameOf(std::string key) {
  std::ranges::replace_if(key, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  const bool is_taken = key == "device" || key == "job" || key == "instance" || key.starts_with("__");
  return is_taken || key.empty() || absl::ascii_isdigit(key[0]) ? "label_" + key : key;
}

void AddDeviceInfo(const pb::SessionHeader& session, Families& families) {
  std::deque<std::string> names;
  LabelViews labels = {{"device", session.device()}};
  for (const pb::Label& label : session.labels())
    labels.emplace_back(names.emplace_back(LabelNameOf(label.key())), label.value());
  families.Gauge("fleetprof_device_info", "Always 1, with the labels of the device's last session.", 1, labels);
}

// Both return how many gauges were malformed.
size_t AddDevice(const Fleet& fleet, const pb::DeviceInfo& device, AllProcesses& processes, Families& families) {
  const std::string& name = device.session().device();
  const LabelViews own = {{"device", name}};
  AddDeviceInfo(device.session(), families);
  families.Gauge("fleetprof_device_last_seen_timestamp_seconds", "When the log last received a record of a device.",
                 InSeconds(device.last_receipt_ns()), own);
  if (const Fleet::State state = fleet.StateOf(device); state != Fleet::State::kUnknown) {
    families.Gauge("fleetprof_device_up", "1 while a device sends, 0 once it is silent; absent while lag hides which.",
                   state == Fleet::State::kLive ? 1 : 0, own);
  }
  size_t malformed = 0;
  std::optional<Nanos> sampled;
  std::map<std::pair<Processes*, std::string_view>, ProcessSeries> by_pid;
  LabelViews labels;
  for (const pb::GaugeSet& set : device.gauge_sets()) {
    const tracks::Gauge* known = tracks::FindGauge(set.track(), set.unit());
    if (known == nullptr || !set.application().empty()) continue;
    sampled = std::max(sampled.value_or(set.sampled_ns()), set.sampled_ns());
    Processes& kind = tracks::IsOfEveryProcess(set.track()) ? processes.of_hosts : processes.of_gpus;
    if (set.other_count() != 0) {
      kind.summed += set.other_count();
      families.Gauge(MetricOf(*known).name, MetricOf(*known).help, InBaseUnits(set.other_sum(), set.unit()),
                     {{"device", name}, {"process", "other"}});
    }
    malformed += PackedGauge::ForEach(set, labels, [&](const PackedGauge& gauge, double value) {
      AddDeviceLabel(name, labels);
      const std::string_view pid = ValueOfLabel(labels, tracks::kPidLabel);
      if (pid.empty())
        return families.Gauge(MetricOf(*known).name, MetricOf(*known).help, InBaseUnits(value, set.unit()), labels);
      ProcessSeries& process = by_pid[{&kind, pid}];
      process.device = name;
      process.series.emplace_back(known, gauge);
      (known->unit == tracks::kPercent ? process.load : process.memory) += value;
    });
  }
  for (auto& [key, process] : by_pid) key.first->listed.push_back(std::move(process));
  if (!sampled) return malformed;
  families.Gauge("fleetprof_device_sample_timestamp_seconds",
                 "When a device's newest gauge was sampled, on its own clock.", InSeconds(*sampled), own);
  return malformed;
}

size_t AddCounters(const Fleet& fleet, const MetricsOptions& options, Families& families) {
  size_t malformed = 0;
  size_t wanted = 0;
  LabelViews labels;
  for (const pb::DeviceInfo& device : fleet.devices) {
    for (const pb::GaugeSet& set : device.gauge_sets()) {
      const auto matches = [&](const std::string& name) { return fnmatch(name.c_str(), set.track().c_str(), 0) == 0; };
      if (set.application().empty() || std::ranges::none_of(options.counters, matches)) continue;
      malformed += PackedGauge::ForEach(set, labels, [&](const PackedGauge& /*gauge*/, double value) {
        if (++wanted > options.max_series) return;
        AddDeviceLabel(device.session().device(), labels);
        // Before the process's, which has a unit too.
        labels.insert(labels.begin(), {{"name", set.track()}, {"unit", set.unit()}});
        families.Gauge(kCounterMetric, "The latest value of an application's counter.", value, labels);
      });
    }
  }
  families.Gauge(kOmittedMetric, kOmittedHelp, static_cast<double>(wanted - std::min(wanted, options.max_series)),
                 {{"kind", "application"}});
  return malformed;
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
  AllProcesses processes;
  size_t malformed = 0;
  for (const pb::DeviceInfo& device : fleet.data.devices)
    malformed += AddDevice(fleet.data, device, processes, families);
  const size_t room = AddProcesses(processes.of_gpus, options.max_series, "process", families);
  AddProcesses(processes.of_hosts, room, "small_process", families);
  malformed += AddCounters(fleet.data, options, families);
  families.Gauge(kOmittedMetric, kOmittedHelp, static_cast<double>(malformed), {{"kind", "invalid"}});
}

}  // namespace fleetprof
