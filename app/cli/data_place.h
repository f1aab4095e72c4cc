// For the commands that work on a data directory as a whole.
#pragma once

#include <variant>

#include "app/cli/api_client.h"

namespace fleetprof {

// The directory of --data, locked and not opened; or else the server that holds it, or that of --url.
using DataPlace = std::variant<std::unique_ptr<DataDirectory>, ApiClient>;
absl::StatusOr<DataPlace> LocateData(const Arguments& arguments);

// As ApiClient::Call, for a request that may take hours.
absl::StatusOr<nlohmann::ordered_json> CallAtLength(ApiClient& client, const std::string& target,
                                                    const std::string& body = "");

}  // namespace fleetprof
