#include <nlohmann/json.hpp>

#include "app/cli/data_place.h"
#include "app/flags/terminal.h"
#include "base/text.h"

#include <set>

namespace fleetprof {
namespace {

absl::StatusOr<ApiClient> ConnectToChange(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(DataPlace place, LocateData(arguments));
  if (auto* server = std::get_if<ApiClient>(&place)) return std::move(*server);
  ServiceSpec spec{.directory = std::get<0>(std::move(place))};
  if (spec.directory->FollowsKafka()) {
    return absl::FailedPreconditionError(
        "this is the directory of a worker of a cluster; ask its query service, with --url");
  }
  std::error_code ignored;
  spec.embedded_log = std::filesystem::exists(spec.directory->log(), ignored);
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Service> service, Service::Start(std::move(spec)));
  FP_RETURN_IF_ERROR(service->CatchUp());
  return ApiClient(std::move(service));
}

// `target` lacks dry_run.
absl::StatusOr<bool> AskFirst(ApiClient& client, const std::string& target) {
  const absl::StatusOr<nlohmann::ordered_json> answer = CallAtLength(client, target + "&dry_run=true", "{}");
  FP_RETURN_IF_ERROR(AsUsageErrorIfWrong(answer.status()));
  std::set<std::string> devices;
  for (const nlohmann::ordered_json& session : answer->at("sessions")) devices.insert(session.value("device", ""));
  return Confirm(fmt::format("Delete {}{} of {} for good? --dry-run lists them.",
                             answer->at("complete") ? "" : "at least ",
                             Counted(answer->at("sessions").size(), "session"),
                             devices.size() == 1 ? *devices.begin() : Counted(devices.size(), "device")));
}

absl::StatusOr<Exit> DeleteChosen(const Arguments& arguments) {
  std::string target = "/api/v1/delete?wait=" + UrlEncode(arguments.Text("catch-up"));
  // A config file or a variable that names a device is meant for other commands.
  bool has_choice = arguments.IsOnCommandLine("missing") && arguments.Switch("missing");
  if (has_choice) target += "&missing=true";
  for (const char* name : {"session", "device", "label"}) {
    if (!arguments.IsOnCommandLine(name)) continue;
    has_choice = true;
    for (const std::string& value : arguments.All(name)) target += fmt::format("&{}={}", name, UrlEncode(value));
  }
  if (!has_choice) return UsageError("say what to delete, with --session, --device, --label or --missing");
  FP_ASSIGN_OR_RETURN(ApiClient client, ConnectToChange(arguments));
  if (IsAtTerminal() && !arguments.Switch("dry-run") && !arguments.Switch("yes")) {
    FP_ASSIGN_OR_RETURN(const bool is_confirmed, AskFirst(client, target));
    if (!is_confirmed) return absl::CancelledError("nothing was deleted");
  }
  target += fmt::format("&dry_run={}", arguments.Switch("dry-run"));
  const absl::StatusOr<nlohmann::ordered_json> answer = CallAtLength(client, target, "{}");
  FP_RETURN_IF_ERROR(AsUsageErrorIfWrong(answer.status()));
  const char* verb = arguments.Switch("dry-run") ? "would delete" : "deleted";
  std::string text;
  for (const nlohmann::ordered_json& session : answer->at("sessions")) {
    text += fmt::format("{} {}@{} of {}\n", verb, session.value("id", ""), session.value("instance", ""),
                        session.value("device", ""));
  }
  FP_RETURN_IF_ERROR(PrintResult(text));
  return ReportCoverage(*answer);
}

}  // namespace

Command DeleteCommand() {
  return {"delete", "Remove sessions from every replica, for good.",
          Join({{{"session", "ID", "Every instance of this id, or with ID@INSTANCE one."},
                 {"device", "NAME", "All that this device has sent so far."},
                 {"label", "KEY=VALUE", "Only those with this label; may be repeated.", "", Flag::Kind::kRepeated},
                 {"missing", "", "Only those that no store holds whole any more.", "", Flag::Kind::kSwitch},
                 {"dry-run", "", "Only list them.", "", Flag::Kind::kSwitch},
                 {"yes", "", "At a terminal, do not ask first.", "", Flag::Kind::kSwitch},
                 {"catch-up", "TIME", "How long the workers may take to read the log, before and after.", "30s"}},
                ApiClient::WhereFlags()}),
          DeleteChosen};
}

}  // namespace fleetprof
