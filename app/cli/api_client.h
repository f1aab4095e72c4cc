#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <string>

#include "app/cli/shared_flags.h"
#include "app/server/service.h"

namespace fleetprof {

// Calls the JSON routes, of a server or of a service in this process, so that commands treat both alike.
class ApiClient {
 public:
  explicit ApiClient(const std::string& url) : url_(BaseUrl(url)) {}
  explicit ApiClient(std::unique_ptr<Service> service) : service_(std::move(service)) {}

  // --data and --url.
  static Flags WhereFlags();
  // A --data directory that a server holds is reached through that server.
  static absl::StatusOr<ApiClient> Connect(const Arguments& arguments);

  // A failure has the server's own message. A body makes it a POST.
  absl::StatusOr<nlohmann::ordered_json> Call(const std::string& target, const std::string& body = "");

  // Returns once everything that was acknowledged before can be queried, or fails with what is missing.
  absl::Status AwaitSession(const pb::SessionHeader& session, Nanos timeout);

 private:
  std::string url_;
  std::unique_ptr<Service> service_;
};

// Prints an answer's warnings and what it lacks, and returns kPartial if it lacks anything.
Exit ReportCoverage(const nlohmann::ordered_json& answer);

}  // namespace fleetprof
