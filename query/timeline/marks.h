// What a screen can show of some lanes: at each level, one row for each pixel.
#pragma once

#include "query/timeline/lanes.h"

namespace fleetprof {

struct MarksQuestion {
  std::vector<std::string> lanes;
  // Neither end may be open.
  TimeRange range;
  size_t pixels = 0;
};

// Of the rows that start in one pixel, the longest.
struct Mark {
  TimedRow longest;
  uint32_t level = 0;
  // A place in the lane's names.
  uint32_t name = 0;
  // How many rows it stands for.
  uint64_t rows = 0;
};

struct LaneMarks {
  std::vector<std::string> names;
  // Those of a level are in order of time.
  std::vector<Mark> marks;
};

// One for each lane of the question; empty if there is no such lane. kResourceExhausted if they are far more than a
// screen has room for.
absl::StatusOr<std::vector<LaneMarks>> ReadMarks(const Schema& schema, Reading& reading, const MarksQuestion& question,
                                                 const Watchdog& watchdog);

}  // namespace fleetprof
