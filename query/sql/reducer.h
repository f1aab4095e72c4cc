#pragma once

#include "query/sql/connection.h"

namespace fleetprof {

// Runs a second query on the rows of a first, which wait in a temporary file. For one thread at a time.
class Reducer {
 public:
  explicit Reducer(const Watchdog& watchdog) : connection_("", watchdog) {}

  // Checks the query too, so that a typo does not cost a run over the fleet.
  absl::Status Start(const pb::SqlResult& header, std::string sql);
  absl::Status Add(const pb::SqlResult& rows) { return connection_.Insert("results", rows); }
  absl::Status Finish(const RowSink& sink) { return Within("reduce", connection_.Query(sql_, sink)); }

 private:
  SqlConnection connection_;
  std::string sql_;
};

}  // namespace fleetprof
