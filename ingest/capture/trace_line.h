// A line of a text trace, as hitrace, systrace, trace-cmd and Linux's tracefs print it:
//   TASK-TID [(TGID)] [CPU] [FLAGS] SECONDS.FRACTION: EVENT: BODY
// trace-cmd may put "BUFFER: " before it and "(+NS)" before the event, and with -l has CPUFLAGS without brackets.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/time.h"

namespace fleetprof {

// As the last line of a segment: nothing was traced between it and the next event.
inline constexpr std::string_view kEndOfRecordingLine = "# end of recording";

// Points into the line.
struct TraceLine {
  // Empty if the kernel had forgotten it, or it may be cut.
  std::string_view task;
  int32_t tid = 0;
  // 0 if unknown.
  int32_t tgid = 0;
  uint32_t cpu = 0;
  Nanos time = 0;
  std::string_view event;
  std::string_view body;
};

// Nothing if the line has another form.
std::optional<TraceLine> ParseTraceLine(std::string_view line);

}  // namespace fleetprof
