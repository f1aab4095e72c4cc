#pragma once

#include "query/fleet/engine_process.h"
#include "query/query_service.h"

namespace fleetprof {

// One SELECT over the fleet tables. The engine says what the query's conditions allow; this plans that, within the
// question's scope, and fetches for it. The sink's first call has the columns. Failures are kInvalidArgument for a
// faulty or forbidden statement, kResourceExhausted past a limit, or the watchdog's.
absl::StatusOr<Coverage> RunFleetSql(const QueryService& queries, EnginePool& engines, const SqlQuestion& question,
                                     const Watchdog& watchdog, const RowSink& sink);

// The same as a Parquet file, with no limit on rows.
absl::StatusOr<Coverage> RunFleetSqlToParquet(const QueryService& queries, EnginePool& engines,
                                              const SqlQuestion& question, const Watchdog& watchdog,
                                              const std::function<absl::Status(std::string_view)>& sink);

}  // namespace fleetprof
