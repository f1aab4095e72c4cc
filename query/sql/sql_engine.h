#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "query/sql/connection.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// Runs read-only SQLite queries on parts. Thread-safe: each query has a connection of its own. Failures are those of
// SqlConnection.
class SqlEngine {
 public:
  // The schema must outlive the engine.
  explicit SqlEngine(const Schema& schema);
  ~SqlEngine();

  // `range` is in Unix time, for range_from() and range_to(). The sink is called at least once.
  absl::Status Run(PartReader& part, std::string_view sql, TimeRange range, const Watchdog& watchdog,
                   const RowSink& sink) const;
  // For results that are known to be small.
  absl::StatusOr<pb::SqlResult> Run(PartReader& part, std::string_view sql) const;

  // What running it would give, without the rows: columns and warnings.
  absl::StatusOr<pb::SqlResult> Describe(std::string_view sql, const Watchdog& watchdog = {}) const;
  // The table or view must exist.
  std::vector<std::string> ColumnsOf(std::string_view name) const;

  const Schema& schema() const { return schema_; }

 private:
  class PartConnection;

  using Use = std::function<absl::Status(SqlConnection&)>;
  // `part` is null for a query that is not run.
  absl::Status WithConnection(PartReader* part, TimeRange range, const Watchdog& watchdog, const Use& use) const;

  const Schema& schema_;
  // A database file that declares every table and view. Loading it costs far less than creating them.
  std::string image_;
  // Loading it still costs more than a small query, so some connections are kept.
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<PartConnection>> idle_;
};

// The from_ns and to_ns of a request.
template <typename Request>
TimeRange RangeOf(const Request& request) {
  TimeRange range;
  if (request.has_from_ns()) range.from = request.from_ns();
  if (request.has_to_ns()) range.to = request.to_ns();
  return range;
}

}  // namespace fleetprof
