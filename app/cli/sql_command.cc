#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

absl::StatusOr<Exit> RunSql(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(const std::string session, arguments.Required("session"));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  const Json request = {{"session", ValidUtf8(session)}, {"sql", ValidUtf8(arguments.Text("QUERY"))}};
  FP_ASSIGN_OR_RETURN(const Json answer,
                      client.Call("/api/v1/sql?wait=" + UrlEncode(arguments.Text("catch-up")), request.dump()));
  if (format == ResultFormat::kJson) {
    FP_RETURN_IF_ERROR(PrintResult(answer.dump() + '\n'));
  } else {
    FP_RETURN_IF_ERROR(
        PrintResult((format == ResultFormat::kCsv ? FormatCsv : FormatTable)(answer.at("columns"), answer.at("rows"))));
  }
  return ReportCoverage(answer);
}

}  // namespace

Command SqlCommand() {
  return {"sql", "Run a read-only SQLite query on a session. `fleetprof tables` describes the tables.",
          Join({{{"QUERY", "", "One SELECT statement.", "", Flag::Kind::kOperand},
                 {"session", "ID", "The session, as ID or ID@INSTANCE. An id alone means its newest instance."}},
                ApiClient::WhereFlags(),
                {CatchUpFlag(), FormatFlag()}}),
          RunSql};
}

}  // namespace fleetprof
