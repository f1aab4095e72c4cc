#include "app/cli/api_client.h"

#include <nlohmann/json.hpp>

#include <thread>

#include "app/flags/terminal.h"
#include "app/server/access/local_access.h"
#include "app/server/route_support.h"
#include "ingest/delivery/backoff.h"
#include "ingest/log/http/http_log.h"

namespace fleetprof {

namespace {

using Json = nlohmann::ordered_json;

class LocalStream final : public ReplyStream {
 public:
  explicit LocalStream(const std::function<absl::Status(std::string_view)>& sink) : sink_(sink) {}

  absl::Status Begin(const HttpReply& /*head*/, std::optional<Nanos> /*deadline*/) override { return absl::OkStatus(); }
  absl::Status Write(std::string_view bytes) override { return sink_(bytes); }

 private:
  const std::function<absl::Status(std::string_view)>& sink_;
};

std::string SessionTarget(const pb::SessionHeader& session, std::string_view wait) {
  return fmt::format("/api/v1/receipt?session={}&wait={}", UrlEncode(SessionName(session)), wait);
}

std::optional<pb::PartInfo> WholeSession(const Json& session) {
  const auto is_available = [](const Json& part) -> bool { return part.at("available"); };
  if (session.at("state") != "closed" || !session.at("gaps").empty() ||
      !std::ranges::all_of(session.at("parts"), is_available))
    return std::nullopt;
  pb::PartInfo whole;
  whole.mutable_session()->set_id(session.at("id"));
  whole.mutable_session()->set_instance(session.at("instance"));
  whole.mutable_session()->set_device(session.at("device"));
  for (const auto& [key, value] : session.at("labels").items())
    AddLabel(*whole.mutable_session()->mutable_labels(), key, value);
  for (const auto& [loss, count] : session.at("losses").items()) (*whole.mutable_losses())[loss] = count;
  return whole;
}

}  // namespace

Flags ApiClient::WhereFlags() {
  return Join(
      {{{"data", "DIR", "Read this data directory."}, {"url", "URL", "Ask this server.", BaseUrl(kDefaultAddress)}},
       CredentialFlags()});
}

absl::StatusOr<ApiClient> ApiClient::Connect(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"data", "url"}));
  if (where == "url") {
    FP_ASSIGN_OR_RETURN(HttpCredentials credentials, ReadCredentials(arguments));
    return ApiClient(arguments.Text("url"), std::move(credentials));
  }
  FP_ASSIGN_OR_RETURN(DataDirectory::Claim claim, DataDirectory::Acquire(arguments.Text("data"), /*create=*/false));
  if (const auto* held = std::get_if<DataDirectory::HeldByServer>(&claim)) return ConnectToHolder(arguments, *held);

  // The sessions that a stopped server had open exist only in its log, so a worker must decode them again.
  ServiceSpec spec{.directory = std::get<0>(std::move(claim))};
  if (arguments.Has("sql-memory-mb")) {
    FP_ASSIGN_OR_RETURN(spec.sql_memory_bytes, ReadSqlMemory(arguments));
  }
  std::error_code ignored;
  spec.embedded_log = std::filesystem::exists(spec.directory->log(), ignored);
  spec.store.read_only = !spec.embedded_log;
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Service> service, Service::Start(std::move(spec)));
  FP_RETURN_IF_ERROR(service->CatchUp());
  return ApiClient(std::move(service));
}

absl::StatusOr<ApiClient> ApiClient::ConnectToHolder(const Arguments& arguments,
                                                     const DataDirectory::HeldByServer& server) {
  HttpCredentials credentials = LocalAccess::Read(arguments.Text("data"));
  if (!credentials.token) {
    FP_ASSIGN_OR_RETURN(const HttpCredentials given, ReadCredentials(arguments));
    credentials.token = given.token;
  }
  return ApiClient(server.url, std::move(credentials));
}

Flags ApiClient::ClusterFlags() {
  return Join({{{"url", "URL", "Ask this server or query service.", BaseUrl(kDefaultAddress)}},
               CredentialFlags(),
               KafkaFlags()});
}

absl::StatusOr<ApiClient> ApiClient::ConnectToCluster(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"url", "brokers"}));
  FP_ASSIGN_OR_RETURN(const HttpCredentials credentials, ReadCredentials(arguments));
  if (where == "url") return ApiClient(arguments.Text("url"), credentials);
  FP_ASSIGN_OR_RETURN(const KafkaOptions kafka, ReadKafkaOptions(arguments));
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Service> service,
                      Service::Start({.kafka = kafka, .queries_cluster = true, .credentials = credentials}));
  return ApiClient(std::move(service));
}

std::unique_ptr<LogWriter> ApiClient::OpenLog() const {
  FP_CHECK(!service_);
  return std::make_unique<HttpLogWriter>(url_, credentials_);
}

Caller ApiClient::FindCaller() {
  Caller caller;
  if (!credentials_.token) return caller;
  // Whatever is wrong with the server, sending to it will say.
  const HttpReply reply = Send("/api/v1/token", "", "", kMinute).value_or(HttpReply());
  const Json answer = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (answer.contains("device") && answer["device"].is_string()) caller.device = answer["device"];
  return caller;
}

absl::StatusOr<HttpReply> ApiClient::Send(const std::string& target, std::string_view content_type,
                                          const std::string& body, Nanos timeout, HttpOptions options) const {
  constexpr Nanos kOverloadPatience = 30 * kSecond;
  options.credentials = credentials_;
  const Nanos deadline = SteadyNow() + kOverloadPatience;
  for (Backoff backoff(200 * kMillisecond, 4 * kSecond);;) {
    FP_ASSIGN_OR_RETURN(HttpReply reply, content_type.empty()
                                             ? HttpGet(url_ + target, timeout, options)
                                             : HttpPost(url_ + target, content_type, body, timeout, options));
    // Only a 429 promises that nothing was done.
    if (reply.status != 429 || SteadyNow() + reply.retry_after > deadline) return reply;
    std::this_thread::sleep_for(std::chrono::nanoseconds(reply.retry_after + backoff.Next()));
  }
}

absl::Status ApiClient::CallInternal(const std::string& name, const google::protobuf::MessageLite& request,
                                     google::protobuf::MessageLite& response) {
  HttpReply reply;
  if (service_) {
    HttpRequest http = HttpRequest::Make("POST", kNodePath + name, request.SerializeAsString());
    http.accepts_only_protobuf = true;
    reply = service_->router().Handle(http);
  } else {
    FP_ASSIGN_OR_RETURN(reply, Send(kNodePath + name, kProtobufType, request.SerializeAsString(), 120 * kMinute));
  }
  FP_RETURN_IF_ERROR(StatusOfReply(reply));
  if (response.ParseFromString(reply.body)) return absl::OkStatus();
  return Error(Code::kUnknown, "{} is not a fleetprof server of this version", ShownUrl(url_));
}

absl::StatusOr<Json> ApiClient::Call(const std::string& target, const std::string& body) {
  constexpr Nanos kTimeout = 5 * kMinute;
  HttpReply reply;
  if (service_) {
    reply = service_->router().Handle(HttpRequest::Make(body.empty() ? "GET" : "POST", target, body));
  } else {
    FP_ASSIGN_OR_RETURN(reply, Send(target, body.empty() ? "" : kJsonType, body, kTimeout));
  }
  Json answer = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (reply.status == 200 && answer.contains("complete")) return answer;
  return FailureOf(reply);
}

absl::Status ApiClient::FailureOf(const HttpReply& reply) const {
  const Json answer = Json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  const Json::json_pointer message("/error/message");
  if (!answer.contains(message)) {
    return Error(Code::kUnknown, "{} is not a fleetprof server: it answered with status {}", ShownUrl(url_),
                 reply.status);
  }
  return StatusOfReply({.status = reply.status, .body = answer[message]});
}

absl::StatusOr<Json> ApiClient::Ask(const std::string& target) {
  absl::StatusOr<Json> answer = Call(target);
  if (!answer.ok()) return AsUsageErrorIfWrong(answer.status());
  return answer;
}

absl::StatusOr<Json> ApiClient::Download(const std::string& target, const std::string& body,
                                         const std::function<absl::Status(std::string_view)>& sink) {
  // The server has the limit that counts.
  constexpr Nanos kTimeout = 120 * kMinute;
  HttpReply reply;
  if (service_) {
    LocalStream stream(sink);
    HttpRequest request = HttpRequest::Make(body.empty() ? "GET" : "POST", target, body);
    request.stream = &stream;
    reply = service_->router().Handle(request);
    if (reply.status == 200) FP_RETURN_IF_ERROR(sink(reply.body));
  } else {
    FP_ASSIGN_OR_RETURN(reply, Send(target, body.empty() ? "" : kJsonType, body, kTimeout, {.on_body = sink}));
  }
  if (reply.status != 200) return FailureOf(reply);
  for (const auto& [name, value] : reply.headers) {
    if (strcasecmp(name.c_str(), kCoverageHeader) != 0) continue;
    if (Json coverage = Json::parse(value, nullptr, /*allow_exceptions=*/false); coverage.contains("complete"))
      return coverage;
  }
  return Json{{"complete", true}, {"missing", Json::array()}, {"warnings", Json::array()}};
}

std::optional<pb::PartInfo> ApiClient::FindWholeSession(const pb::SessionHeader& session) {
  const absl::StatusOr<Json> answer =
      Call(SessionTarget(session, "0") + (session.is_named_after_file() ? "&any_id=true" : ""));
  // Whatever is wrong with the server, sending to it will say.
  return answer.ok() ? WholeSession(*answer) : std::nullopt;
}

absl::StatusOr<pb::PartInfo> ApiClient::AwaitSession(const pb::SessionHeader& session, Nanos timeout) {
  // Longer than a worker takes to restart or hand over.
  constexpr Nanos kStallPatience = 30 * kSecond;
  const Nanos start = SteadyNow();
  Nanos last_change = start;
  for (std::string obstacle;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const absl::StatusOr<Json> answer = Call(SessionTarget(session, "1"));
    if (!answer.ok() && !absl::IsUnavailable(answer.status())) return answer.status();
    const std::optional<pb::PartInfo> whole = answer.ok() ? WholeSession(*answer) : std::nullopt;
    if (whole && !Relabelled(whole->session(), session)) return *whole;
    // A worker that is catching up changes this message with every record.
    const std::string why = answer.ok() ? answer->value(Json::json_pointer("/missing/0/message"), "it is still open")
                                        : MessageOf(answer.status());
    if (std::exchange(obstacle, why) != why) last_change = SteadyNow();
    if (SteadyNow() - start > timeout || SteadyNow() - last_change > kStallPatience) {
      return Error(Code::kDeadlineExceeded, "the log has session {}, but it cannot be queried: {}", session.id(), why);
    }
  }
}

Exit ReportCoverage(const Json& answer) {
  for (const Json& warning : answer.at("warnings")) PrintWarning(warning.get<std::string>());
  for (const Json& missing : answer.at("missing"))
    PrintWarning("the answer is incomplete: " + missing.at("message").get<std::string>());
  return answer.at("complete") ? Exit::kSuccess : Exit::kPartial;
}

}  // namespace fleetprof
