#include "app/admin/drain.h"
#include "app/admin/replay.h"
#include "app/admin/status.h"
#include "app/server/route_support.h"
#include "app/server/routes.h"

namespace fleetprof {
namespace {

absl::StatusOr<HttpReply> GetStatus(const Cluster& cluster, const HttpRequest& request) {
  const std::string quick = request.Find("quick").value_or("false");
  if (quick != "true" && quick != "false") return absl::InvalidArgumentError("quick is true or false");
  JsonWriter json;
  json.Open('{');
  FP_ASSIGN_OR_RETURN(const Coverage coverage, WriteStatus(cluster, quick == "false", json));
  WriteCoverage(coverage, json);
  return HttpReply{200, kJsonType, json.Close('}').Take()};
}

absl::StatusOr<HttpReply> PostAcknowledge(const Cluster& cluster, const HttpRequest& /*request*/) {
  FP_ASSIGN_OR_RETURN(const int losses, AcknowledgeLosses(cluster));
  return AnswerReply({.as_of_ns = UnixNow()}, [&](JsonWriter& json) { json.Key("acknowledged").Int(losses); });
}

}  // namespace

void AddAdminRoutes(Router& router, const Cluster& cluster, LogReader* log) {
  router.Add({"GET", "/api/v1/status", {"quick"}, std::bind_front(GetStatus, std::cref(cluster)), Lane::kWork});
  router.Add({"POST", "/api/v1/acknowledge", {}, std::bind_front(PostAcknowledge, std::cref(cluster))});
  AddProtobufRoute<pb::DrainRequest>(router, "cluster/drain", std::bind_front(DrainStep, std::cref(cluster)));
  AddProtobufRoute<pb::Selector>(router, "cluster/parts", std::bind_front(ListPartsForReplay, std::cref(cluster)));
  AddProtobufRoute<pb::RebuildRequest>(router, "cluster/rebuild", std::bind_front(ReplayInPlace, std::cref(cluster)));
  if (log != nullptr) AddProtobufRoute<pb::LogRange>(router, "cluster/log", std::bind_front(&LogReader::ReadPage, log));
}

}  // namespace fleetprof
