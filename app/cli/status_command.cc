#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string TableOfObjects(const Json& objects) {
  if (objects.empty()) return "";
  Json columns = Json::array();
  for (const auto& [key, value] : objects[0].items()) columns.push_back(key == "store_bytes" ? "store" : key);
  Json rows = Json::array();
  for (const Json& object : objects) {
    Json& row = rows.emplace_back(Json::array());
    for (const auto& [key, value] : object.items()) {
      if (value.is_array()) {
        row.push_back(value.dump().substr(1, value.dump().size() - 2));
      } else {
        row.push_back(key == "store_bytes" && value.is_number() ? Json(FormatBytes(value)) : value);
      }
    }
  }
  return FormatTable(columns, rows);
}

absl::StatusOr<Exit> ShowStatus(const Arguments& arguments) {
  const std::string format = arguments.Text("format");
  if (format != "table" && format != "json") return UsageError("--format is table or json here");
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::ConnectToCluster(arguments));
  FP_ASSIGN_OR_RETURN(const Json answer,
                      client.Call(arguments.Switch("quick") ? "/api/v1/status?quick=true" : "/api/v1/status"));
  FP_RETURN_IF_ERROR(PrintResult(format == "json" ? FormatJson(answer)
                                                  : TableOfObjects(answer.at("workers")) + '\n' +
                                                        TableOfObjects(answer.at("partitions"))));
  for (const Json& warning : answer.at("warnings")) PrintWarning(warning.get<std::string>());
  for (const Json& missing : answer.at("missing")) PrintWarning(missing.at("message").get<std::string>());
  return answer.at("complete") ? Exit::kSuccess : Exit::kPartial;
}

}  // namespace

Command StatusCommand() {
  return {"status", "Show the workers, their partitions, lag and store sizes. Exits 3 if anything needs attention.",
          Join({ApiClient::ClusterFlags(),
                {{"format", "FORMAT", "table or json.", "table"},
                 {"quick", "", "Do not read the workers' catalogs for sessions that a replica has lost.", "",
                  Flag::Kind::kSwitch}}}),
          ShowStatus};
}

}  // namespace fleetprof
