#include "app/cli/data_place.h"

#include <nlohmann/json.hpp>

namespace fleetprof {

absl::StatusOr<DataPlace> LocateData(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"data", "url"}));
  if (where == "data") {
    FP_ASSIGN_OR_RETURN(DataDirectory::Claim claim, DataDirectory::Acquire(arguments.Text("data"), /*create=*/false));
    if (claim.index() == 0) return DataPlace(std::get<0>(std::move(claim)));
  }
  FP_ASSIGN_OR_RETURN(ApiClient server, ApiClient::Connect(arguments));
  return DataPlace(std::move(server));
}

absl::StatusOr<nlohmann::ordered_json> CallAtLength(ApiClient& client, const std::string& target,
                                                    const std::string& body) {
  std::string text;
  const auto keep = [&](std::string_view bytes) {
    text += bytes;
    return absl::OkStatus();
  };
  FP_RETURN_IF_ERROR(client.Download(target, body, keep).status());
  auto answer = nlohmann::ordered_json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!answer.contains("complete")) return absl::UnknownError("the answer is not from a fleetprof server");
  return answer;
}

}  // namespace fleetprof
