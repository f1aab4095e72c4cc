#pragma once

#include "query/read/reader.h"
#include "query/sql/sql_engine.h"
#include "query/stacks/call_tree.h"
#include "query/stacks/frame_names.h"

namespace fleetprof {

struct StacksQuestion {
  // Empty for the first that has stacks.
  std::string type;
  TimeRange range;
  std::optional<int64_t> pid;
  // Of the process's name.
  pb::Matcher process;
  NameAddress name_address;
};

// The types that the plan's parts have, and their stacks of one, each below the name of its process. Sets the
// question's type if that is empty.
absl::StatusOr<pb::Stacks> ReadStacks(const SqlEngine& engine, Reading& reading, StacksQuestion& question,
                                      const Watchdog& watchdog);

}  // namespace fleetprof
