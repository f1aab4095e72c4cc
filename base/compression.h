// zstd, for records on their way to the log. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

// What is packed with a `base` is small if it is much like it, and needs the same to be unpacked.
std::string CompressRecords(std::string_view bytes, std::string_view base = {});
// kResourceExhausted if the result would be over `max_bytes`.
absl::StatusOr<std::string> DecompressRecords(std::string_view packed, size_t max_bytes, std::string_view base = {});

}  // namespace fleetprof
