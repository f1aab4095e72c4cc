// A running program reports its heap and its goroutines again and again. Only its last report in the range counts.
#pragma once

#include "query/stacks/stack_reader.h"

namespace fleetprof {

// For each of the reading's parts, a condition for a StackSource's `samples`. It keeps those of files, which have no
// process. No conditions unless the question's type is one of kSnapshotTypes.
absl::StatusOr<std::vector<std::string>> ChooseSnapshots(const SqlEngine& engine, Reading& reading,
                                                         const StacksQuestion& question, const Watchdog& watchdog);

}  // namespace fleetprof
