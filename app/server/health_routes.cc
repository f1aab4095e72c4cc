#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/version.h"
#include "query/metrics/remote_read.h"

namespace fleetprof {
namespace {

HttpReply PlainText(std::string text) { return {200, "text/plain; charset=utf-8", std::move(text)}; }

absl::StatusOr<HttpReply> Scrape(const Router& router, const HealthSources& sources) {
  std::optional<WorkerHealth> worker;
  if (sources.worker) worker = sources.worker();
  std::optional<Answer<Fleet>> fleet;
  if (sources.devices != nullptr) {
    pb::DevicesRequest all;
    // A process has two series.
    all.set_max_processes(static_cast<uint32_t>(std::clamp<size_t>(sources.metrics.max_series / 2, 1, UINT32_MAX)));
    // A scrape does not wait for lagging workers: their lag is in it.
    FP_ASSIGN_OR_RETURN(fleet, sources.devices->Devices({.wait = 0}, all));
  }
  return HttpReply{200, Metrics::kContentType, router.metrics().Render(worker, fleet, sources.metrics)};
}

absl::StatusOr<HttpReply> ReadForPrometheus(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(request));
  FP_ASSIGN_OR_RETURN(const bool partial, ReadSwitch(request, "partial"));
  FP_ASSIGN_OR_RETURN(std::string body, RemoteRead(queries, request.body, scope.wait, partial));
  return HttpReply{200, kProtobufType, std::move(body), {{"Content-Encoding", "snappy"}}};
}

HttpReply Index(const Router& router) {
  JsonWriter json;
  json.Open('{');
  json.Key("version").Text(kVersion).Key("routes").Open('[');
  for (const Route& route : router.routes()) {
    if (route.path.starts_with(kNodePath)) continue;
    json.Object([&] {
      json.Key("method").Text(route.method).Key("path").Text(route.path).Key("parameters").Array([&] {
        for (const std::string_view name : route.parameters) json.Text(name);
      });
    });
  }
  return {200, kJsonType, json.Close(']').Close('}').Take()};
}

}  // namespace

void AddHealthRoutes(Router& router, const QueryService& queries, const HealthSources& sources) {
  const auto add = [&](const char* path, const auto& handle) {
    router.Add({"GET", path, {}, [handle](const HttpRequest& /*request*/) { return handle(); }, Lane::kQuick});
  };
  add("/metrics", [&router, sources] { return Scrape(router, sources); });
  add("/healthz", [] { return PlainText("ok\n"); });
  add("/readyz", [&router, sources]() -> absl::StatusOr<HttpReply> {
    if (router.is_stalled()) return absl::UnavailableError("requests are waiting, and all their threads are taken");
    const absl::Status ready = sources.readiness();
    if (!ready.ok()) return absl::UnavailableError(ready.message());
    return PlainText("ready\n");
  });
  add("/api/v1", [&router] { return Index(router); });
  router.Add({"POST", "/api/v1/read", {"partial", "wait"}, std::bind_front(ReadForPrometheus, std::cref(queries))});
}

}  // namespace fleetprof
