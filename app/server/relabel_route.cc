#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/record_view.h"
#include "query/export/session_json.h"

namespace fleetprof {
namespace {

absl::Status CheckRelabellable(const PlannedSession& session) {
  const std::string& id = session.header().id();
  if (!session.header().machine_id().empty()) {
    return Error(Code::kInvalidArgument, "{} is an agent's or an SDK's, whose own flags give its device and labels",
                 id);
  }
  if (session.state() != pb::PartInfo::CLOSED)
    return Error(Code::kInvalidArgument, "{} is not finished; publish the rest of it, with the new labels", id);
  if (std::ranges::any_of(session.parts, [](const auto& part) { return part.info.partition() == kNoPartition; }))
    return Error(Code::kInvalidArgument, "{} came from `fleetprof import`; run that again with the new labels", id);
  return absl::OkStatus();
}

// As when its file is sent again: workers drop a record whose number they have, but take the header of a closing one.
absl::StatusOr<HttpReply> PostRelabel(Router& router, const QueryService& queries, LogWriter& log,
                                      const HttpRequest& http) {
  Scope scope{.wait = 30 * kSecond};
  FP_RETURN_IF_ERROR(SelectSession(http.Find("session").value_or(""), scope.selector));
  pb::SessionHeader wanted;
  wanted.set_device(http.Find("device").value_or(kUnknownDevice));
  FP_RETURN_IF_ERROR(ParseLabels(http.All("label"), *wanted.mutable_labels()));
  FP_ASSIGN_OR_RETURN(Plan plan, queries.Sessions(scope));
  const PlannedSession& session = plan.sessions.front();
  FP_RETURN_IF_ERROR(CheckRelabellable(session));
  if (http.Find("device") == kUnknownDevice && session.header().device() != kUnknownDevice)
    return Error(Code::kInvalidArgument, "'{}' stands for no device, and cannot replace one", kUnknownDevice);
  if (const std::optional<pb::SessionHeader> header = Relabelled(session.header(), wanted)) {
    FP_RETURN_IF_ERROR(ValidateHeader(*header));
    const pb::PartInfo& last = session.parts.back().info;
    pb::Record record;
    record.set_format_version(kRecordFormatVersion);
    *record.mutable_session() = *header;
    record.set_sequence(last.sequences().rbegin()->last());
    record.set_close(true);
    FP_RETURN_IF_ERROR(
        RetryableLog(log, router).Append({{{header->id(), record.SerializeAsString(), last.partition()}}}));
    scope.selector.set_instance(header->instance());
    FP_ASSIGN_OR_RETURN(plan, queries.Sessions(scope));
  }
  return AnswerReply(plan.coverage, [&](JsonWriter& json) { WriteSession(plan.sessions.front(), json); });
}

}  // namespace

void AddRelabelRoute(Router& router, const QueryService& queries, LogWriter& log) {
  router.Add({"POST",
              "/api/v1/relabel",
              {"session", "device", "label"},
              std::bind_front(PostRelabel, std::ref(router), std::cref(queries), std::ref(log))});
}

}  // namespace fleetprof
