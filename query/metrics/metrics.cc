#include "query/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "proto/version.h"
#include "query/metrics/fleet_gauges.h"

namespace fleetprof {
namespace {

void AddBucket(const BucketHealth& bucket, Families& families) {
  families.Gauge("fleetprof_bucket_upload_delay_seconds",
                 "How long finished sessions have been waiting for the bucket.", InSeconds(bucket.upload_delay), {});
  families.Gauge("fleetprof_bucket_failing", "1 while the last use of the bucket has failed.",
                 bucket.is_failing ? 1 : 0, {});
  families.Gauge("fleetprof_bucket_cache_bytes", "Sessions' data on the disk that the bucket has too.",
                 static_cast<double>(bucket.cache_bytes), {});
  for (const auto& [kind, requests] : bucket.requests_by_kind) {
    families.Counter("fleetprof_bucket_requests_total", "Requests to the bucket, by kind.",
                     static_cast<double>(requests), {{"kind", kind}});
  }
}

void AddWorker(const WorkerHealth& worker, Families& families) {
  const auto count = [&](std::string_view name, std::string_view help, uint64_t value, const LabelViews& labels = {}) {
    families.Counter(name, help, static_cast<double>(value), labels);
  };
  const auto gauge = [&](std::string_view name, std::string_view help, uint64_t value, const LabelViews& labels = {}) {
    families.Gauge(name, help, static_cast<double>(value), labels);
  };
  const pb::WorkerCounters& counters = worker.counters;
  count("fleetprof_records_total", "Records read from the log.", counters.records());
  count("fleetprof_record_bytes_total", "Bytes of the records read from the log.", counters.record_bytes());
  count("fleetprof_duplicate_records_total", "Records dropped because their session had them.",
        counters.duplicate_records());
  count("fleetprof_deleted_records_total", "Records dropped because their session was deleted.",
        counters.deleted_records());
  for (const auto& [cause, sessions] :
       {std::pair("operator", counters.deleted_sessions()), std::pair("retention", counters.expired_sessions())})
    count("fleetprof_deleted_sessions_total", "Sessions deleted, by cause.", sessions, {{"cause", cause}});
  count("fleetprof_summarised_sessions_total", "Finished sessions that were added to summaries.",
        worker.summarised_parts);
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
  if (worker.log_bytes) gauge("fleetprof_log_size_bytes", "Size of the embedded log on disk.", *worker.log_bytes);
  if (worker.free_bytes)
    gauge("fleetprof_disk_free_bytes", "Free space on the data directory's disk.", *worker.free_bytes);
  gauge("fleetprof_disk_full", "1 while no data is taken, for lack of free space.", worker.is_disk_full ? 1 : 0);
  gauge("fleetprof_store_damaged", "1 once a damaged file was met, until a restart.", worker.has_met_damage ? 1 : 0);
  gauge("fleetprof_open_sessions", "Sessions that are being decoded.", worker.open_parts);
  gauge("fleetprof_deferred_sessions", "Open sessions that wait, undecoded, for memory.", worker.deferred_parts);
  gauge("fleetprof_open_session_memory_bytes", "Memory that open sessions count against the budget.",
        worker.open_part_bytes);
  if (worker.bucket) AddBucket(*worker.bucket, families);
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
  prometheus::Family<prometheus::Counter>& refusals =
      prometheus::BuildCounter()
          .Name("fleetprof_refusals_total")
          .Help("Requests and connections that were refused or cut off, by reason.")
          .Register(registry);
  prometheus::Gauge& connections =
      prometheus::BuildGauge().Name("fleetprof_connections").Help("Open HTTP connections.").Register(registry).Add({});
  prometheus::Family<prometheus::Gauge>& in_flight =
      prometheus::BuildGauge()
          .Name("fleetprof_in_flight_bytes")
          .Help("Memory of the bodies of requests, and of replies that wait for their client.")
          .Register(registry);
};

Metrics::Metrics() : requests_(std::make_unique<Requests>()) {}
Metrics::~Metrics() = default;

void Metrics::ObserveRequest(const std::string& route, int status, Nanos duration) {
  const prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.005, 0.02, 0.05, 0.2, 1, 5, 30};
  requests_->durations.Add({{"route", route}}, buckets).Observe(InSeconds(duration));
  requests_->totals.Add({{"route", route}, {"code", std::to_string(status)}}).Increment();
}

void Metrics::CountRefusals(std::string_view reason, int count) {
  requests_->refusals.Add({{"reason", std::string(reason)}}).Increment(count);
}

void Metrics::SetTraffic(uint64_t connections, uint64_t body_bytes, uint64_t reply_bytes) {
  requests_->connections.Set(static_cast<double>(connections));
  requests_->in_flight.Add({{"kind", "request"}}).Set(static_cast<double>(body_bytes));
  requests_->in_flight.Add({{"kind", "reply"}}).Set(static_cast<double>(reply_bytes));
}

std::string Metrics::Render(const std::optional<WorkerHealth>& worker, const std::optional<Answer<Fleet>>& fleet,
                            const MetricsOptions& options) const {
  Families families;
  families.Gauge("fleetprof_build_info", "Always 1.", 1, {{"version", kVersion}});
  if (worker) AddWorker(*worker, families);
  if (fleet) AddFleet(*fleet, options, families);
  std::string text = prometheus::TextSerializer().Serialize(requests_->registry.Collect());
  families.AppendTo(text);
  return text;
}

}  // namespace fleetprof
