#pragma once

#include "ingest/replay/replayed_session.h"

namespace fleetprof {

// Appends the sessions' records to another log, byte for byte and in the order in which they were received. A `speed`
// of 1 keeps the time between them, 2 halves it, and 0 is as fast as it goes.
absl::Status ReplayToLog(LogReader& log, const std::vector<SessionParts>& sessions, LogWriter& target, double speed,
                         const ReplayObserver& observer);

}  // namespace fleetprof
