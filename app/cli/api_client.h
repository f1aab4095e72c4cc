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

  // --url, or --brokers to act as a query service itself.
  static Flags ClusterFlags();
  static absl::StatusOr<ApiClient> ConnectToCluster(const Arguments& arguments);

  // For a route under kNodePath.
  absl::Status CallInternal(const std::string& name, const google::protobuf::MessageLite& request,
                            google::protobuf::MessageLite& response);
  // A failure has the server's own message. A body makes it a POST.
  absl::StatusOr<nlohmann::ordered_json> Call(const std::string& target, const std::string& body = "");

  // The session's device, labels and losses, if all of it is stored and can be queried.
  std::optional<pb::PartInfo> FindWholeSession(const pb::SessionHeader& session);
  // Waits for that, for a session whose records were all acknowledged. It gives up early if waiting cannot help, with
  // kNotFound if the server sees only a part of the log, as a lone worker does.
  absl::StatusOr<pb::PartInfo> AwaitSession(const pb::SessionHeader& session, Nanos timeout);

 private:
  std::string url_;
  std::unique_ptr<Service> service_;
};

// Prints an answer's warnings and what it lacks, and returns kPartial if it lacks anything.
Exit ReportCoverage(const nlohmann::ordered_json& answer);

}  // namespace fleetprof
