#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof {

// What a caller must have. A scrape needs the role read, but without tokens it is open to every local user.
enum class Need : uint8_t { kNothing, kAnyToken, kIngest, kScrape, kRead, kAdmin };

// `path` is the route's own, with its {placeholders}. A route that is not listed needs an admin.
Need NeedOf(std::string_view method, std::string_view path);

}  // namespace fleetprof
