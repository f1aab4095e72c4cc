#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "query/export/session_json.h"

namespace fleetprof {
namespace {

constexpr uint32_t kPageSize = 100;
constexpr uint32_t kMaxPageSize = 10'000;

absl::StatusOr<HttpReply> ListSessions(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(request));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, request.Count("limit", kPageSize, kMaxPageSize));
  // One more, to learn whether there is a next page.
  scope.selector.set_limit(limit + 1);
  if (const auto name = request.Find("after")) {
    pb::Selector after;
    FP_RETURN_IF_ERROR(SelectSession(*name, after));
    scope.selector.set_after_id(after.session_id());
    scope.selector.set_after_instance(after.instance());
  }
  FP_ASSIGN_OR_RETURN(Plan plan, queries.Sessions(scope));
  const bool has_more = plan.sessions.size() > limit;
  if (has_more) plan.sessions.resize(limit);
  return AnswerReply(plan.coverage, [&](JsonWriter& json) {
    json.Key("sessions").Array([&] {
      for (const PlannedSession& session : plan.sessions) json.Object([&] { WriteSession(session, json); });
    });
    has_more ? json.Key("next").Text(SessionName(plan.sessions.back().header())) : json.Key("next").Null();
  });
}

absl::StatusOr<HttpReply> GetSession(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(request));
  FP_RETURN_IF_ERROR(SelectSession(request.path.substr(std::string_view("/api/v1/sessions/").size()), scope.selector));
  FP_ASSIGN_OR_RETURN(const Plan plan, queries.Sessions(scope));
  return AnswerReply(plan.coverage, [&](JsonWriter& json) { WriteSession(plan.sessions.front(), json); });
}

absl::StatusOr<HttpReply> ListDevices(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(request));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, request.Count("limit", kPageSize, kMaxPageSize));
  pb::DevicesRequest wanted;
  wanted.set_after(request.Find("after").value_or(""));
  wanted.set_limit(limit + 1);
  FP_ASSIGN_OR_RETURN(Answer<Fleet> answer, queries.Devices(scope, wanted));
  std::vector<pb::DeviceInfo>& page = answer.data.devices;
  const bool has_more = page.size() > limit;
  if (has_more) page.resize(limit);
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("devices").Array([&] {
      for (const pb::DeviceInfo& device : page) json.Object([&] { WriteDevice(answer.data, device, json); });
    });
    has_more ? json.Key("next").Text(page.back().session().device()) : json.Key("next").Null();
  });
}

}  // namespace

void AddSessionRoutes(Router& router, const QueryService& queries) {
  router.Add({"GET",
              "/api/v1/devices",
              {"device", "label", "limit", "after", "wait"},
              std::bind_front(ListDevices, std::cref(queries))});
  router.Add({"GET",
              "/api/v1/sessions",
              {"device", "label", "from", "to", "limit", "after", "wait"},
              std::bind_front(ListSessions, std::cref(queries))});
  router.Add({"GET", "/api/v1/sessions/{id}", {"wait"}, std::bind_front(GetSession, std::cref(queries))});
}

}  // namespace fleetprof
