#pragma once

#include <memory>

#include "ingest/delivery/segment_sink.h"
#include "ingest/sdk/include/fleetprof/sdk.h"

namespace fleetprof::sdk {

// Fills in the defaults of the options, and opens the file or the way to the log.
absl::StatusOr<std::unique_ptr<SegmentSink>> OpenSink(const Options& options);

}  // namespace fleetprof::sdk
