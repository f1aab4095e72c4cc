#include "query/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <map>

#include "proto/track_names.h"
#include "proto/version.h"

namespace fleetprof {
namespace {

using prometheus::MetricType;

double Seconds(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

double InBaseUnits(double value, std::string_view unit) {
  if (unit == tracks::kPercent) return value / 100;
  return unit == tracks::kKibibytes ? value * 1024 : value;
}

// Label values must be valid UTF-8, which prometheus-cpp does not check; protobuf's strings are.
class Families {
 public:
  // Values with equal labels are added up, since Prometheus refuses a series that appears twice.
  void Add(std::string_view name, MetricType type, std::string_view help, double value,
           const prometheus::Labels& labels = {}) {
    Family& family = families_[name];
    family.type = type;
    family.help = help;
    family.values[labels] += value;
  }

  void AppendTo(std::vector<prometheus::MetricFamily>& out) const {
    for (const auto& [name, family] : families_) {
      prometheus::MetricFamily& rendered =
          out.emplace_back(prometheus::MetricFamily{std::string(name), std::string(family.help), family.type});
      for (const auto& [labels, value] : family.values) {
        prometheus::ClientMetric& metric = rendered.metric.emplace_back();
        for (const auto& [key, text] : labels) metric.label.push_back({key, text});
        metric.counter.value = metric.gauge.value = value;
      }
    }
  }

 private:
  struct Family {
    MetricType type = MetricType::Gauge;
    std::string_view help;
    std::map<prometheus::Labels, double> values;
  };
  std::map<std::string_view, Family> families_;
};

void AddWorker(const WorkerHealth& worker, Families& families) {
  const auto count = [&](std::string_view name, std::string_view help, uint64_t value,
                         const prometheus::Labels& labels = {}) {
    families.Add(name, MetricType::Counter, help, static_cast<double>(value), labels);
  };
  const auto gauge = [&](std::string_view name, std::string_view help, uint64_t value,
                         const prometheus::Labels& labels = {}) {
    families.Add(name, MetricType::Gauge, help, static_cast<double>(value), labels);
  };
  const pb::WorkerCounters& counters = worker.counters;
  count("fleetprof_records_total", "Records read from the log.", counters.records());
  count("fleetprof_record_bytes_total", "Bytes of the records read from the log.", counters.record_bytes());
  count("fleetprof_duplicate_records_total", "Records dropped because their session had them.",
        counters.duplicate_records());
  for (const auto& [plugin, segments] : counters.segments_by_plugin()) {
    count("fleetprof_segments_total", "Segments, by the plugin that decoded them.", segments, {{"plugin", plugin}});
  }
  for (const auto& [reason, errors] : counters.errors_by_reason()) {
    count("fleetprof_errors_total", "Data that did not reach its table, by reason.", errors, {{"reason", reason}});
  }
  for (const pb::PartitionProgress& partition : worker.progress.partitions()) {
    const auto end = worker.end_offsets.find(partition.partition());
    if (end == worker.end_offsets.end() || !partition.is_owned()) continue;
    gauge("fleetprof_partition_lag_records", "Records in the log that cannot be queried yet.",
          std::max<Offset>(end->second - partition.next_offset(), 0),
          {{"partition", std::to_string(partition.partition())}});
    gauge("fleetprof_partition_losses", "Stretches that the log dropped before they were stored, until acknowledged.",
          partition.lost_size(), {{"partition", std::to_string(partition.partition())}});
  }
  gauge("fleetprof_store_size_bytes", "Size of the store on disk.", worker.store_bytes);
  gauge("fleetprof_open_sessions", "Sessions that are being decoded.", worker.open_parts);
  gauge("fleetprof_deferred_sessions", "Open sessions that wait, undecoded, for memory.", worker.deferred_parts);
  gauge("fleetprof_open_session_memory_bytes", "Memory that open sessions count against the budget.",
        worker.open_part_bytes);
}

void AddDevice(const pb::DeviceInfo& device, Families& families) {
  const std::string& name = device.session().device();
  families.Add("fleetprof_device_last_seen_timestamp_seconds", MetricType::Gauge,
               "When the log last received a record of a device.", Seconds(device.last_receipt_ns()),
               {{"device", name}});
  std::optional<Nanos> sampled;
  for (const pb::GaugeSet& set : device.gauge_sets()) {
    const tracks::Gauge* known = tracks::FindGauge(set.track(), set.unit());
    if (known == nullptr) continue;
    sampled = std::max(sampled.value_or(set.sampled_ns()), set.sampled_ns());
    for (const pb::GaugeSet::Gauge& gauge : set.gauges()) {
      prometheus::Labels labels = {{"device", name}};
      for (const pb::Label& label : gauge.labels()) labels.emplace(label.key(), label.value());
      families.Add(known->metric, MetricType::Gauge, known->help, InBaseUnits(gauge.value(), set.unit()), labels);
    }
  }
  if (!sampled) return;
  families.Add("fleetprof_device_sample_timestamp_seconds", MetricType::Gauge,
               "When a device's newest gauge was sampled, on its own clock.", Seconds(*sampled), {{"device", name}});
}

}  // namespace

struct Metrics::Requests {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Histogram>& durations = prometheus::BuildHistogram()
                                                             .Name("fleetprof_request_duration_seconds")
                                                             .Help("Time to answer an HTTP request.")
                                                             .Register(registry);
  prometheus::Family<prometheus::Counter>& totals = prometheus::BuildCounter()
                                                        .Name("fleetprof_requests_total")
                                                        .Help("HTTP requests, by route and status.")
                                                        .Register(registry);
};

Metrics::Metrics() : requests_(std::make_unique<Requests>()) {}
Metrics::~Metrics() = default;

void Metrics::ObserveRequest(const std::string& route, int status, Nanos duration) {
  const prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.005, 0.02, 0.05, 0.2, 1, 5, 30};
  requests_->durations.Add({{"route", route}}, buckets).Observe(Seconds(duration));
  requests_->totals.Add({{"route", route}, {"code", std::to_string(status)}}).Increment();
}

std::string Metrics::Render(const std::optional<WorkerHealth>& worker,
                            const std::optional<Answer<pb::DeviceList>>& devices) const {
  Families families;
  families.Add("fleetprof_build_info", MetricType::Gauge, "Always 1.", 1, {{"version", kVersion}});
  if (worker) AddWorker(*worker, families);
  if (devices) {
    const auto unanswered = std::ranges::count(devices->coverage.missing, "worker", &Coverage::Missing::kind);
    families.Add("fleetprof_unreachable_workers", MetricType::Gauge,
                 "Workers whose devices are missing from this scrape.", static_cast<double>(unanswered));
    for (const pb::DeviceInfo& device : devices->data.devices()) AddDevice(device, families);
  }
  std::vector<prometheus::MetricFamily> all = requests_->registry.Collect();
  families.AppendTo(all);
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace fleetprof
