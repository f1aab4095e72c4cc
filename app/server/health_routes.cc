#include "app/server/routes.h"
#include "proto/version.h"

namespace fleetprof {
namespace {

HttpReply PlainText(std::string text) { return {200, "text/plain; charset=utf-8", std::move(text)}; }

absl::StatusOr<HttpReply> Scrape(const Router& router, const HealthSources& sources) {
  std::optional<WorkerHealth> worker;
  if (sources.worker) worker = sources.worker();
  std::optional<Answer<pb::DeviceList>> devices;
  if (sources.devices != nullptr) {
    // A scrape does not wait for lagging workers: their lag is in it.
    FP_ASSIGN_OR_RETURN(devices, sources.devices->Devices(/*wait=*/0));
  }
  return HttpReply{200, Metrics::kContentType, router.metrics().Render(worker, devices)};
}

HttpReply Index(const Router& router) {
  std::string text = fmt::format("fleetprof {}\n\n", kVersion);
  for (const Route& route : router.routes()) {
    if (!route.path.starts_with(kNodePath)) text += fmt::format("{:4} {}\n", route.method, route.path);
  }
  return PlainText(text);
}

}  // namespace

void AddHealthRoutes(Router& router, const HealthSources& sources) {
  router.Add({"GET", "/metrics", {}, [&router, sources](const HttpRequest&) { return Scrape(router, sources); }});
  router.Add({"GET", "/healthz", {}, [](const HttpRequest&) { return PlainText("ok\n"); }});
  router.Add({"GET", "/readyz", {}, [sources](const HttpRequest&) -> absl::StatusOr<HttpReply> {
                const absl::Status ready = sources.readiness();
                if (!ready.ok()) return absl::UnavailableError(ready.message());
                return PlainText("ready\n");
              }});
  router.Add({"GET", "/api/v1", {}, [&router](const HttpRequest&) { return Index(router); }});
}

}  // namespace fleetprof
