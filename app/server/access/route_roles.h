#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof {

// What a caller must have.
enum class Need : uint8_t { kNothing, kAnyToken, kIngest, kRead, kAdmin };

// `path` is the route's own, with its {placeholders}. A route that is not listed needs an admin.
Need NeedOf(std::string_view method, std::string_view path);

}  // namespace fleetprof
