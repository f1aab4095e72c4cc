// zstd, for records on their way to the log. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "proto/support/status.h"

namespace fleetprof {

std::string CompressRecords(std::string_view bytes);
// kResourceExhausted if the result would be over `max_bytes`.
absl::StatusOr<std::string> DecompressRecords(std::string_view packed, size_t max_bytes);

}  // namespace fleetprof
