// Which lanes the timeline of a device or session has.
#pragma once

#include <map>

#include "query/timeline/lane_scan.h"

namespace fleetprof {

inline constexpr size_t kMaxLanesOfAKind = 20'000;
// Deeper slices are counted at the last level.
inline constexpr int64_t kMaxLaneLevels = 512;

struct TimelineLane {
  std::string id;
  std::string_view kind;
  // The owner's fields, and `process` and `thread` beside a pid and a tid; without those that are NULL. Where an id
  // was used again, its last few names are listed.
  std::map<std::string_view, std::string> fields;
  uint64_t rows = 0;
  // Rows that are stacked by their times count as one.
  int64_t levels = 1;
};

// Those with a row in the range, by kind and id.
absl::StatusOr<std::vector<TimelineLane>> ListLanes(const Schema& schema, Reading& reading, TimeRange range,
                                                    const Watchdog& watchdog);

// The stretches of time for which the plan has sessions, in order. The pauses between an agent's sessions are in them.
std::vector<TimeRange> RecordedTimes(const Plan& plan);

}  // namespace fleetprof
