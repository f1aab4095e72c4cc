#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "query/sql/connection.h"
#include "store/read/part_reader.h"

namespace fleetprof {

struct SqlTimes {
  // In Unix time, for range_from() and range_to().
  TimeRange range;
  // Whether every table with a time has only the rows that touch the range.
  bool cuts_tables = false;
};

// Runs read-only SQLite queries on parts. Thread-safe: each query has a connection of its own. Failures are those of
// SqlConnection.
class SqlEngine {
 public:
  // The schema must outlive the engine.
  explicit SqlEngine(const Schema& schema);
  ~SqlEngine();

  // The sink is called at least once.
  absl::Status Run(PartReader& part, std::string_view sql, const SqlTimes& times, const Watchdog& watchdog,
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
  absl::Status WithConnection(PartReader* part, const SqlTimes& times, const Watchdog& watchdog, const Use& use) const;

  const Schema& schema_;
  // A database file that declares every table and view. Loading it costs far less than creating them.
  std::string image_;
  // Loading it still costs more than a small query, so some connections are kept.
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<PartConnection>> idle_;
};

}  // namespace fleetprof
