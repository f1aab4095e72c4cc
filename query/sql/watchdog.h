#pragma once

#include <stop_token>

#include "base/time.h"

namespace fleetprof {

// Says when the work on one question must end. Thread-safe.
struct Watchdog {
  Nanos allowed = kMinute;
  std::stop_token cancelled;
  Nanos start = SteadyNow();

  absl::Status Check() const {
    if (cancelled.stop_requested()) return absl::CancelledError("the query was cancelled");
    if (SteadyNow() - start <= allowed) return absl::OkStatus();
    return Error(Code::kDeadlineExceeded, "the query ran for over {} s; narrow it, or raise its timeout",
                 FormatSeconds(allowed));
  }
};

}  // namespace fleetprof
