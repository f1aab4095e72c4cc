#pragma once

#include <string>
#include <vector>

#include "query/cluster/planner.h"
#include "query/series/process_use.h"
#include "query/series/ranking.h"

namespace fleetprof {

template <typename Data>
struct Answer {
  Data data;
  Coverage coverage;
};

// Which sessions a request is about, and how long workers may take to catch up with the log.
struct Scope {
  pb::Selector selector;
  Nanos wait = 2 * kSecond;
  // Any of these, in place of the selector's one.
  std::vector<std::string> devices;

  bool HasDevice(const std::string& name) const {
    return devices.empty() ? selector.device().empty() || selector.device() == name
                           : std::ranges::find(devices, name) != devices.end();
  }
};

struct SqlQuestion {
  // Unless it names a session, rows start with session_id and device.
  Scope scope;
  std::string sql;
  // If not empty, a query on the table `results`, which has the first one's rows.
  std::string reduce;
  uint64_t max_rows = 10'000'000;
};

struct Fleet {
  enum class State : uint8_t { kLive, kSilent, kUnknown };

  // In order of name, with current gauges only.
  std::vector<pb::DeviceInfo> devices;
  uint64_t unread_records = 0;
  // Those whose unread records are so old that gauges may expire for it.
  uint64_t lagging_partitions = 0;
  // By a device's last receipt. Between the two, its records may be among the unread.
  Nanos live_from = 0;
  Nanos silent_before = 0;

  State StateOf(const pb::DeviceInfo& device) const {
    if (device.last_receipt_ns() >= live_from) return State::kLive;
    return device.last_receipt_ns() < silent_before ? State::kSilent : State::kUnknown;
  }
};

// Answers questions by pushing them down to the nodes and merging what comes back. It keeps no state, and is the same
// for one store and for a cluster. Thread-safe. A node's trouble makes an answer incomplete, not a failure. Naming a
// session that does not exist gives kNotFound, or kUnavailable while it may yet turn up.
class QueryService {
 public:
  // The engine must outlive it.
  QueryService(Cluster cluster, const SqlEngine& sql, Nanos gauge_lifetime)
      : cluster_(std::move(cluster)), sql_(sql), gauge_lifetime_(gauge_lifetime) {}

  const SqlEngine& sql() const { return sql_; }

  absl::StatusOr<Plan> Sessions(const Scope& scope) const;
  // The query runs on each part, and their rows follow each other. The sink's first call has the columns.
  absl::StatusOr<Coverage> Sql(const SqlQuestion& question, const Watchdog& watchdog, const RowSink& sink) const;
  // One list for each request, all from the same parts. Parts and times are filled in from the scope.
  absl::StatusOr<Answer<std::vector<pb::SeriesList>>> Series(const Scope& scope,
                                                             const std::vector<pb::SeriesRequest>& requests) const;
  // The series of a request, as Rank orders them. It reads only the devices whose peaks say that they may be among
  // them.
  absl::StatusOr<Answer<std::vector<Ranked>>> Top(const Scope& scope, pb::SeriesRequest request, Figure by,
                                                  size_t limit) const;
  absl::StatusOr<Answer<std::vector<ProcessUse>>> Processes(Scope scope, size_t limit) const;
  // As Series, for stacks. A request without a type is given the first that has stacks.
  absl::StatusOr<Answer<pb::Stacks>> Stacks(const Scope& scope, pb::StacksRequest& request,
                                            const Watchdog& watchdog) const;
  absl::StatusOr<Answer<Fleet>> Devices(Nanos wait, uint32_t max_processes) const;
  absl::StatusOr<Answer<pb::RejectedList>> Rejected(const pb::RejectedRequest& request, Nanos wait) const;

 private:
  // For answers that read the sessions' data.
  absl::StatusOr<Plan> PlanToRead(Scope scope) const;
  absl::StatusOr<Coverage> SqlRows(const SqlQuestion& question, const pb::SqlResult& header, const Watchdog& watchdog,
                                   const RowSink& sink) const;
  absl::StatusOr<Plan> PlanToAskAll(Nanos wait) const;
  void MeasureLag(const Plan& plan, Fleet& fleet) const;

  const Cluster cluster_;
  const SqlEngine& sql_;
  const Nanos gauge_lifetime_;
};

}  // namespace fleetprof
