#pragma once

#include "ingest/capture/capture.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Returns once the log has all of it. `progress` is told the bytes read so far.
absl::StatusOr<CaptureReport> SendCapture(const Capture& capture, const pb::SessionHeader& header, LogWriter& log,
                                          const std::function<void(uint64_t)>& progress);

}  // namespace fleetprof
