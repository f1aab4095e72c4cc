// Numbers the names of the process's counters and slices. Thread-safe, also before main and after it.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/app.pb.h"

namespace fleetprof::sdk {

enum class NameKind : uint8_t { kCounter, kRealCounter, kSlice };

// From 0; -1 once there are too many.
int32_t NumberName(NameKind kind, std::string_view name, std::string_view unit);
// The id must be one that NumberName gave.
pb::AppData::Name DescribeName(int32_t id);

}  // namespace fleetprof::sdk
