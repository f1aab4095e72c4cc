#include "app/server/routes.h"

namespace fleetprof {
namespace {

HttpReply DescribeCaller(const HttpRequest& request) {
  const Caller& caller = request.caller;
  JsonWriter json;
  json.Object([&] {
    json.Key("roles").Array([&] {
      for (const Role role : kRoles) {
        if (caller.Has(role)) json.Text(NameOf(role));
      }
    });
    caller.device.empty() ? json.Key("device").Null() : json.Key("device").Text(caller.device);
  });
  return {200, kJsonType, json.Take()};
}

// The internal ones too, so that what a process exposes can be audited.
HttpReply ListAllRoutes(const Router& router) {
  JsonWriter json;
  json.Object([&] {
    json.Key("routes").Array([&] {
      for (const Route& route : router.routes())
        json.Object([&] { json.Key("method").Text(route.method).Key("path").Text(route.path); });
    });
  });
  return {200, kJsonType, json.Take()};
}

}  // namespace

void AddAccessRoutes(Router& router) {
  router.Add({"GET", "/api/v1/token", {}, DescribeCaller, Lane::kQuick});
  router.Add({"GET",
              kNodePath + std::string("routes"),
              {},
              [&router](const HttpRequest&) { return ListAllRoutes(router); },
              Lane::kQuick});
}

}  // namespace fleetprof
