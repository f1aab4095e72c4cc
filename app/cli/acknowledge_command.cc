#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/flags/terminal.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Acknowledge(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::ConnectToCluster(arguments));
  FP_ASSIGN_OR_RETURN(const nlohmann::ordered_json answer, client.Call("/api/v1/acknowledge", "{}"));
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("acknowledged: {}\n", answer.at("acknowledged").get<int>())));
  return Exit::kSuccess;
}

}  // namespace

Command AcknowledgeCommand() {
  return {"acknowledge",
          "Accept that the log dropped records before they were stored, so that answers stop naming that.",
          ApiClient::ClusterFlags(), Acknowledge};
}

}  // namespace fleetprof
