// Text traces that other tools have wrapped in JSON or in base64.
#pragma once

#include "ingest/capture/segment_reader.h"

namespace fleetprof {

// They are read whole.
inline constexpr size_t kMaxWrappedBytes = size_t{256} << 20;

// Null if `text` is empty. Any other that is no text trace is given as damage.
std::unique_ptr<SegmentReader> MakeReaderOfText(std::string text);

// For what trace2html embeds: a text trace or a Chrome trace, packed. Null if it is neither.
std::unique_ptr<SegmentReader> MakeEmbeddedTraceReader(std::string_view base64);

}  // namespace fleetprof
