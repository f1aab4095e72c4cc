#pragma once

#include "query/read/reader.h"
#include "query/sql/sql_engine.h"

namespace fleetprof {

using SessionRowSink = std::function<absl::Status(const PlannedSession& session, const pb::SqlResult& rows)>;

// Runs a query on several of the plan's sessions at once. The sink is called by one thread at a time, never without
// rows, and in the order of the sessions; the first call commits the reading.
absl::Status RunOnEachSession(const SqlEngine& engine, Reading& reading, std::string_view sql, const SqlTimes& times,
                              const Watchdog& watchdog, const SessionRowSink& sink);

// The rows, with session_id and device before their columns.
pb::SqlResult WithSession(const pb::SessionHeader& session, const pb::SqlResult& rows);

}  // namespace fleetprof
