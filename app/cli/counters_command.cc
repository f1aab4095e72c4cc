#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

absl::StatusOr<Exit> ListCounterNames(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  FP_ASSIGN_OR_RETURN(const Json answer, client.Ask("/api/v1/counters/names" + ParametersOf(arguments, {})));
  Json rows = Json::array();
  for (const Json& counter : answer.at("names")) rows.push_back(Json::array({counter.at("name"), counter.at("unit")}));
  const Json columns = Json::array({"name", "unit"});
  FP_RETURN_IF_ERROR(PrintResult(format == ResultFormat::kJson
                                     ? FormatJson(answer)
                                     : (format == ResultFormat::kCsv ? FormatCsv : FormatTable)(columns, rows)));
  return ReportCoverage(answer);
}

}  // namespace

Command CountersCommand() {
  return {"counters", "List the names of counters, with their units, for `top --name`.",
          Join({ApiClient::WhereFlags(), ChoiceFlags(), {CatchUpFlag(), FormatFlag()}}), ListCounterNames};
}

}  // namespace fleetprof
