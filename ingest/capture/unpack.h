#pragma once

#include <memory>

#include "ingest/capture/byte_source.h"

namespace fleetprof {

// Takes off whatever gzip, zlib, zstd, zip or UTF-16 lies around the content, judging by the bytes alone. Nesting that
// is too deep fails here; a ratio that is too high, or a zip of several files, fails a later read.
absl::StatusOr<std::unique_ptr<Lookahead>> Unpack(std::unique_ptr<ByteSource> source);

// The limit on the ratio, for formats that pack parts of themselves.
bool IsPackedTooWell(uint64_t unpacked_bytes, uint64_t file_bytes);

}  // namespace fleetprof
