#pragma once

#include <string>
#include <vector>

#include "query/read/reader.h"
#include "query/sql/sql_engine.h"

namespace fleetprof {

struct SqlQuestion {
  Scope scope;
  std::string sql;
  // If not empty, a query on the table `results`, which has the first one's rows.
  std::string reduce;
  uint64_t max_rows = 10'000'000;
};

// Passes on that many rows, and then fails.
RowSink WithRowLimit(uint64_t max_rows, RowSink sink);

struct Fleet {
  enum class State : uint8_t { kLive, kSilent, kUnknown };
  static constexpr std::array<std::string_view, 3> kStateNames = {"live", "silent", "unknown"};

  // In order of name, with current gauges only.
  std::vector<pb::DeviceInfo> devices;
  uint64_t unread_records = 0;
  // Those whose unread records are so old that gauges may expire for it.
  uint64_t lagging_partitions = 0;
  // By when a device was last alive. Between the two, its records may be among the unread.
  Nanos live_from = 0;
  Nanos silent_before = 0;

  State StateOf(const pb::DeviceInfo& device) const;
};

// Answers questions from what its reader fetches. It keeps nothing but a cache, and is the same for one store and for a
// cluster. Thread-safe. A source's trouble makes an answer incomplete, not a failure.
class QueryService {
 public:
  // The engine must outlive it.
  QueryService(DataPlaces places, const SqlEngine& sql, Nanos gauge_lifetime, size_t cache_bytes)
      : reader_(std::move(places), cache_bytes), sql_(sql), gauge_lifetime_(gauge_lifetime) {}

  const SqlEngine& sql() const { return sql_; }

  absl::StatusOr<Plan> Sessions(const Scope& scope) const;
  // Any question about the sessions' data. `compute` takes a Reading and gives a StatusOr, and may be called again.
  template <typename Compute, typename Data = typename std::invoke_result_t<Compute, Reading&>::value_type>
  absl::StatusOr<Answer<Data>> Ask(const Scope& scope, Reader::Need need, Compute compute) const {
    Answer<Data> answer;
    FP_ASSIGN_OR_RETURN(answer.coverage, Read(scope, need, [&](Reading& reading) -> absl::Status {
                          FP_ASSIGN_OR_RETURN(answer.data, compute(reading));
                          return absl::OkStatus();
                        }));
    return answer;
  }
  // The same, for one that passes its answer on as it goes.
  absl::StatusOr<Coverage> Read(const Scope& scope, Reader::Need need,
                                const std::function<absl::Status(Reading&)>& attempt) const;
  // SQLite runs the query on each session. Unless the scope names one, rows start with session_id and device. The
  // sink's first call has the columns.
  absl::StatusOr<Coverage> Sql(const SqlQuestion& question, const Watchdog& watchdog, const RowSink& sink) const;
  // Of the scope, it uses the devices and their present labels.
  absl::StatusOr<Answer<Fleet>> Devices(const Scope& scope, pb::DevicesRequest page) const;
  absl::StatusOr<Answer<pb::RejectedList>> Rejected(const pb::RejectedRequest& request, Nanos wait) const;

 private:
  absl::StatusOr<Coverage> SqlRows(const SqlQuestion& question, const pb::SqlResult& header, const Watchdog& watchdog,
                                   const RowSink& sink) const;
  void MeasureLag(const Plan& plan, Fleet& fleet) const;

  const Reader reader_;
  const SqlEngine& sql_;
  const Nanos gauge_lifetime_;
};

}  // namespace fleetprof
