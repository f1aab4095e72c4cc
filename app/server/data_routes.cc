#include "app/admin/deletion.h"
#include "app/server/route_support.h"
#include "app/server/routes.h"

namespace fleetprof {
namespace {

absl::StatusOr<HttpReply> PostDelete(const Cluster& cluster, LogWriter* log, const HttpRequest& request) {
  constexpr Nanos kDefaultWait = 30 * kSecond;
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(request));
  // What cannot be undone takes names as they are, and no patterns.
  scope.selector.clear_device_matcher();
  scope.selector.clear_label_matchers();
  scope.selector.set_device(request.Find("device").value_or(""));
  FP_RETURN_IF_ERROR(ParseLabels(request.All("label"), *scope.selector.mutable_labels()));
  if (request.All("device").size() > 1 || request.All("session").size() > 1)
    return absl::InvalidArgumentError("delete takes one session or device at a time");
  if (request.Find("session").value_or("").ends_with('@'))
    return absl::InvalidArgumentError("the session's instance is empty");
  DeletionRequest wanted{scope.selector, request.Find("wait") ? scope.wait : kDefaultWait};
  FP_ASSIGN_OR_RETURN(wanted.is_dry_run, ReadSwitch(request, "dry_run"));
  FP_ASSIGN_OR_RETURN(wanted.only_missing, ReadSwitch(request, "missing"));
  FP_ASSIGN_OR_RETURN(const Deleted deleted, DeleteSessions(cluster, log, wanted));
  return AnswerReply(deleted.coverage, [&](JsonWriter& json) {
    json.Key("sessions").Array([&] {
      for (const auto& entry : deleted.sessions) {
        const pb::SessionHeader& session = entry.second;
        json.Object([&] {
          json.Key("id")
              .Text(session.id())
              .Key("instance")
              .Text(session.instance())
              .Key("device")
              .Text(session.device());
        });
      }
    });
  });
}

void WriteCheckReport(const Node& node, const pb::CheckReport& report, JsonWriter& json) {
  json.Key("name").Text(node.name()).Key("parts").Int(report.parts()).Key("bytes").Int(report.stored_bytes());
  json.Key("damaged_sessions").Array([&] {
    for (const pb::CheckReport::DamagedPart& damaged : report.damaged_parts()) {
      const pb::SessionHeader& session = damaged.part().session();
      json.Object([&] {
        json.Key("id").Text(session.id()).Key("instance").Text(session.instance()).Key("device").Text(session.device());
        json.Key("reason").Text(damaged.reason());
      });
    }
  });
  json.Key("other_damage").Array([&] {
    for (const std::string& damage : report.other_damage()) json.Text(damage);
  });
}

absl::StatusOr<HttpReply> GetCheck(const Cluster& cluster, const HttpRequest& /*request*/) {
  Coverage coverage{.as_of_ns = UnixNow()};
  FP_ASSIGN_OR_RETURN(const Nodes nodes, cluster.nodes());
  const auto reports = InParallel(nodes.size(), [&](size_t i) { return nodes[i]->Check({}); });
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!reports[i].ok()) coverage.NoteFailure(nodes[i]->name(), reports[i].status());
  }
  return AnswerReply(coverage, [&](JsonWriter& json) {
    json.Key("stores").Array([&] {
      for (size_t i = 0; i < nodes.size(); ++i) {
        if (reports[i].ok()) json.Object([&] { WriteCheckReport(*nodes[i], *reports[i], json); });
      }
    });
  });
}

absl::StatusOr<HttpReply> GetBackup(const BackupSource& source, const HttpRequest& request) {
  if (!source)
    return absl::FailedPreconditionError("the query service has no store; back up each worker, at its own URL");
  StreamedReply reply(request, DownloadReply("fleetprof-backup.tar", "application/x-tar", nullptr));
  FP_RETURN_IF_ERROR(source([&](std::string_view bytes) { return reply.Write(bytes); }));
  return reply.Finish();
}

}  // namespace

void AddDataRoutes(Router& router, const Cluster& cluster, LogWriter* log, BackupSource backup) {
  router.Add({"POST",
              "/api/v1/delete",
              {"session", "device", "label", "missing", "dry_run", "wait"},
              std::bind_front(PostDelete, std::cref(cluster), log)});
  router.Add({"GET", "/api/v1/check", {}, std::bind_front(GetCheck, std::cref(cluster))});
  router.Add({"GET", "/api/v1/backup", {}, std::bind_front(GetBackup, std::move(backup))});
}

}  // namespace fleetprof
