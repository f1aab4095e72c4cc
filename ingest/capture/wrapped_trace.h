// Text traces that other tools have wrapped in JSON or in base64.
#pragma once

#include "ingest/capture/segment_reader.h"

namespace fleetprof {

// They are read whole.
inline constexpr size_t kMaxWrappedBytes = size_t{256} << 20;

// For a Chrome trace with the key systemTraceEvents. Null, with nothing consumed, if `input` is no JSON object.
absl::StatusOr<std::unique_ptr<SegmentReader>> MakeSystemTraceReader(Lookahead& input);

// For what trace2html embeds: a text trace or such JSON, packed. Null if it is neither.
std::unique_ptr<SegmentReader> MakeEmbeddedTraceReader(std::string_view base64);

}  // namespace fleetprof
