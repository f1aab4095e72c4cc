#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "query/query_service.h"

namespace fleetprof {

struct BucketHealth {
  Nanos upload_delay = 0;
  bool is_failing = false;
  uint64_t cache_bytes = 0;
  std::map<std::string, uint64_t> requests_by_kind;
};

// What a process that has a store and a worker knows of its own health.
struct WorkerHealth {
  pb::WorkerCounters counters;
  pb::Progress progress;
  // Empty if the log did not answer.
  EndOffsets end_offsets;
  uint64_t store_bytes = 0;
  uint64_t open_parts = 0;
  uint64_t deferred_parts = 0;
  uint64_t open_part_bytes = 0;
  uint64_t summarised_parts = 0;
  // Of the embedded log.
  std::optional<uint64_t> log_bytes;
  std::optional<uint64_t> free_bytes;
  bool is_disk_full = false;
  bool has_met_damage = false;
  std::optional<BucketHealth> bucket;
};

struct MetricsOptions {
  // Gauges expire this long after their sample.
  Nanos gauge_lifetime = kMinute;
  // Of processes, and apart from them, of applications' counters.
  size_t max_series = 10'000;
  // The names of the applications' counters to export, with * and ?.
  std::vector<std::string> counters;
};

// Renders /metrics. Apart from those of requests, every value is taken from current state at the scrape, so nothing
// outlives what it describes. Thread-safe.
class Metrics {
 public:
  static constexpr char kContentType[] = "text/plain; version=0.0.4; charset=utf-8";

  Metrics();
  ~Metrics();

  // `route` must come from a small fixed set.
  void ObserveRequest(const std::string& route, int status, Nanos duration);
  // So must `reason`. A count of 0 only makes the series appear.
  void CountRefusals(std::string_view reason, int count);
  void SetTraffic(uint64_t connections, uint64_t body_bytes, uint64_t reply_bytes);

  std::string Render(const std::optional<WorkerHealth>& worker, const std::optional<Answer<Fleet>>& fleet,
                     const MetricsOptions& options) const;

 private:
  struct Requests;
  const std::unique_ptr<Requests> requests_;
};

}  // namespace fleetprof
