#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <string>

#include "app/cli/shared_flags.h"
#include "app/flags/credential_flags.h"
#include "app/server/service.h"

namespace fleetprof {

// Calls the JSON routes, of a server or of a service in this process, so that commands treat both alike.
class ApiClient {
 public:
  ApiClient(const std::string& url, HttpCredentials credentials)
      : url_(BaseUrl(url, credentials.ca_file)), credentials_(std::move(credentials)) {}
  explicit ApiClient(std::unique_ptr<Service> service) : service_(std::move(service)) {}

  // --data and --url, and the credentials.
  static Flags WhereFlags();
  // A --data directory that a server holds is reached through that server.
  static absl::StatusOr<ApiClient> Connect(const Arguments& arguments);
  // To the server that holds --data. Whoever may read its token there needs no other.
  static absl::StatusOr<ApiClient> ConnectToHolder(const Arguments& arguments,
                                                   const DataDirectory::HeldByServer& server);

  // --url, or --brokers to act as a query service itself.
  static Flags ClusterFlags();
  static absl::StatusOr<ApiClient> ConnectToCluster(const Arguments& arguments);

  // Appends to the log of the server, which may not be a service in this process.
  std::unique_ptr<LogWriter> OpenLog() const;
  // What the server takes this client's token for. If it does not say, nothing is set.
  Caller FindCaller();

  // For a route under kNodePath.
  absl::Status CallInternal(const std::string& name, const google::protobuf::MessageLite& request,
                            google::protobuf::MessageLite& response);
  // A failure has the server's own message. A body makes it a POST.
  absl::StatusOr<nlohmann::ordered_json> Call(const std::string& target, const std::string& body = "");

  // For a target that is made of flags, so that a wrong request is a usage error.
  absl::StatusOr<nlohmann::ordered_json> Ask(const std::string& target);
  // Hands over the reply as it comes. Returns the coverage in its header, or else that of a complete answer.
  absl::StatusOr<nlohmann::ordered_json> Download(const std::string& target, const std::string& body,
                                                  const std::function<absl::Status(std::string_view)>& sink);

  // The session's id, device, labels and losses, if all of it is stored and can be queried. One that is named after its
  // file may be stored under another id.
  std::optional<pb::PartInfo> FindWholeSession(const pb::SessionHeader& session);
  // Waits for that, and for its device and labels to be those given, for a session whose records were all acknowledged.
  // It gives up early if waiting cannot help, with kNotFound if the server sees only a part of the log, as a lone
  // worker does.
  absl::StatusOr<pb::PartInfo> AwaitSession(const pb::SessionHeader& session, Nanos timeout);

 private:
  // A GET if `content_type` is empty. It tries again for a while if the server is overloaded.
  absl::StatusOr<HttpReply> Send(const std::string& target, std::string_view content_type, const std::string& body,
                                 Nanos timeout, HttpOptions options = {}) const;
  absl::Status FailureOf(const HttpReply& reply) const;

  std::string url_;
  HttpCredentials credentials_;
  std::unique_ptr<Service> service_;
};

// For the failure of a request that was made of flags.
inline absl::Status AsUsageErrorIfWrong(const absl::Status& failure) {
  return absl::IsInvalidArgument(failure) ? UsageError(failure) : failure;
}

// Prints an answer's warnings and what it lacks, and returns kPartial if it lacks anything.
Exit ReportCoverage(const nlohmann::ordered_json& answer);

}  // namespace fleetprof
