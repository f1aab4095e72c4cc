#include "app/server/access/route_roles.h"

#include <algorithm>
#include <array>

namespace fleetprof {
namespace {

struct RouteNeed {
  std::string_view method;
  std::string_view path;
  Need need;
};

constexpr auto kRouteNeeds = std::to_array<RouteNeed>({
    {"GET", "/", Need::kNothing},
    {"GET", "/static/{file}", Need::kNothing},
    {"GET", "/healthz", Need::kNothing},
    {"GET", "/readyz", Need::kNothing},

    {"GET", "/api/v1/token", Need::kAnyToken},

    {"POST", "/api/v1/records", Need::kIngest},
    {"POST", "/api/v1/captures", Need::kIngest},
    {"POST", "/ingest", Need::kIngest},
    {"POST", "/push.v1.PusherService/Push", Need::kIngest},
    {"GET", "/api/v1/receipt", Need::kIngest},

    {"GET", "/api/v1", Need::kRead},
    {"GET", "/api/v1/devices", Need::kRead},
    {"GET", "/api/v1/sessions", Need::kRead},
    {"GET", "/api/v1/sessions/{id}", Need::kRead},
    {"GET", "/api/v1/counters", Need::kRead},
    {"GET", "/api/v1/counters/names", Need::kRead},
    {"GET", "/api/v1/counters/series", Need::kRead},
    {"GET", "/api/v1/gpu/memory", Need::kRead},
    {"GET", "/api/v1/top", Need::kRead},
    {"GET", "/api/v1/compare", Need::kRead},
    {"GET", "/api/v1/processes", Need::kRead},
    {"GET", "/api/v1/profile", Need::kRead},
    {"GET", "/api/v1/timeline/lanes", Need::kRead},
    {"GET", "/api/v1/timeline/marks", Need::kRead},
    {"GET", "/api/v1/export", Need::kRead},
    {"GET", "/api/v1/schema", Need::kRead},
    {"POST", "/api/v1/sql", Need::kRead},
    {"POST", "/api/v1/read", Need::kRead},
    {"GET", "/api/v1/rejected", Need::kRead},
    {"GET", "/api/v1/rejected/{partition}/{offset}", Need::kRead},
    {"GET", "/api/v1/status", Need::kRead},
    {"GET", "/metrics", Need::kScrape},

    // What a query service asks of workers to answer those.
    {"POST", "/internal/v1/progress", Need::kRead},
    {"POST", "/internal/v1/parts", Need::kRead},
    {"POST", "/internal/v1/fetch", Need::kRead},
    {"POST", "/internal/v1/devices", Need::kRead},
    {"POST", "/internal/v1/rejected", Need::kRead},
    {"POST", "/internal/v1/status", Need::kRead},
});

}  // namespace

Need NeedOf(std::string_view method, std::string_view path) {
  const auto* const listed = std::ranges::find_if(
      kRouteNeeds, [&](const RouteNeed& each) { return each.method == method && each.path == path; });
  return listed == kRouteNeeds.end() ? Need::kAdmin : listed->need;
}

}  // namespace fleetprof
