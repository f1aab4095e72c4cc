#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

// All pages as one answer.
absl::StatusOr<Json> FetchSessions(ApiClient& client, const Arguments& arguments) {
  const std::string target = "/api/v1/sessions" + ParametersOf(arguments, {}) + "&limit=1000";
  FP_ASSIGN_OR_RETURN(Json all, client.Ask(target));
  while (all.at("next").is_string()) {
    FP_ASSIGN_OR_RETURN(const Json page, client.Call(target + "&after=" + UrlEncode(all["next"].get<std::string>())));
    for (const Json& session : page.at("sessions")) all["sessions"].push_back(session);
    all["next"] = page.at("next");
    if (page.at("complete")) continue;
    all["complete"] = false;
    all["missing"] = page.at("missing");
  }
  return all;
}

std::string Pairs(const Json& object) {
  std::string text;
  for (const auto& [key, value] : object.items()) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", key,
                        value.is_string() ? value.get<std::string>() : value.dump());
  }
  return text;
}

Json RowOf(const Json& session, ResultFormat format) {
  Json start;
  Json seconds;
  if (session.at("start").is_number()) {
    const double from = session["start"];
    start = FormatTime(WrappingMul(static_cast<int64_t>(from), kSecond));
    seconds = std::round((session.at("end").get<double>() - from) * 1000) / 1000;
  }
  const Json bytes = format == ResultFormat::kTable ? Json(FormatBytes(session.at("bytes"))) : session.at("bytes");
  return {session.at("id"),
          session.at("instance"),
          session.at("device"),
          session.at("state"),
          start,
          seconds,
          bytes,
          Pairs(session.at("labels")),
          Pairs(session.at("losses"))};
}

absl::StatusOr<Exit> ListSessions(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  FP_ASSIGN_OR_RETURN(const Json answer, FetchSessions(client, arguments));
  if (format == ResultFormat::kJson) {
    FP_RETURN_IF_ERROR(PrintResult(FormatJson(answer)));
    return ReportCoverage(answer);
  }
  const Json columns = {"id", "instance", "device", "state", "start", "seconds", "bytes", "labels", "losses"};
  Json rows = Json::array();
  for (const Json& session : answer.at("sessions")) rows.push_back(RowOf(session, format));
  FP_RETURN_IF_ERROR(PrintResult((format == ResultFormat::kCsv ? FormatCsv : FormatTable)(columns, rows)));
  return ReportCoverage(answer);
}

}  // namespace

Command SessionsCommand() {
  return {"sessions", "List sessions.", Join({ApiClient::WhereFlags(), SelectorFlags(), {CatchUpFlag(), FormatFlag()}}),
          ListSessions};
}

}  // namespace fleetprof
