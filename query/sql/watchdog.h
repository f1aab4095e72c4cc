#pragma once

#include <stop_token>

#include "proto/cluster.pb.h"
#include "proto/time.h"

namespace fleetprof {

// Says when the work on one question must end, wherever it runs. Thread-safe.
struct Watchdog {
  Nanos allowed = kMinute;
  std::stop_token cancelled;
  Nanos start = SteadyNow();

  static Watchdog From(const pb::TimeLimit& limit, std::stop_token cancelled) {
    return {limit.allowed_ns(), std::move(cancelled), SteadyNow() - limit.used_ns()};
  }
  pb::TimeLimit limit() const {
    pb::TimeLimit limit;
    limit.set_allowed_ns(allowed);
    limit.set_used_ns(SteadyNow() - start);
    return limit;
  }

  absl::Status Check() const {
    if (cancelled.stop_requested()) return absl::CancelledError("the query was cancelled");
    if (SteadyNow() - start <= allowed) return absl::OkStatus();
    return Error(Code::kDeadlineExceeded, "the query ran for over {} s; narrow it, or raise its timeout",
                 FormatSeconds(allowed));
  }
};

}  // namespace fleetprof
