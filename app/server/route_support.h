// What the JSON routes share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "app/server/router.h"
#include "base/json_writer.h"
#include "ingest/log/log.h"
#include "proto/matchers.h"
#include "query/query_service.h"

namespace fleetprof {

// "id" or "id@instance".
absl::Status SelectSession(const std::string& name, pb::Selector& selector);
// From the parameters session, device, label, from, to and wait.
absl::StatusOr<Scope> ReadScope(const HttpRequest& request);

// Those, after others.
std::vector<std::string_view> WithScope(std::vector<std::string_view> parameters);
// The one session that the scope names by id and instance; or else, with `any_id`, one of that instance that the caller
// may write to.
absl::StatusOr<Plan> FindStoredCapture(const QueryService& queries, Scope scope, const Caller& caller, bool any_id);

// False if it is absent.
// From match, pid, process, program and gpu.
absl::StatusOr<Matchers> ReadTrackMatchers(const HttpRequest& request);
absl::StatusOr<bool> ReadSwitch(const HttpRequest& request, const std::string& name);
// From the parameter timeout.
absl::StatusOr<Watchdog> ReadWatchdog(const HttpRequest& request, Nanos fallback = kMinute);

// Sends a reply as it is written; but a short one comes whole, and until then a failure can take its place.
class StreamedReply {
 public:
  // The watchdog, if there is one, also limits the wait for the client.
  StreamedReply(const HttpRequest& request, HttpReply head, const Watchdog* watchdog = nullptr);

  absl::Status Write(std::string_view bytes);
  // For the route to return.
  absl::StatusOr<HttpReply> Finish();

 private:
  absl::Status Flush();

  ReplyStream* const stream_;
  HttpReply reply_;
  std::optional<Nanos> deadline_;
  bool has_begun_ = false;
};

// A route's way to the log. A log that is full or down fails with kUnavailable, so that producers try again, and is
// counted as a refusal. Both references must outlive it.
class RetryableLog final : public LogWriter {
 public:
  RetryableLog(LogWriter& log, Router& router) : log_(log), router_(router) {}

  absl::Status Append(std::span<const OutgoingRecord> records) override;

 private:
  LogWriter& log_;
  Router& router_;
};

// Makes a browser save the reply. A file has no place for the coverage, so its start goes into this header, as JSON.
inline constexpr char kCoverageHeader[] = "Fleetprof-Coverage";
HttpReply DownloadReply(const std::string& file_name, std::string content_type, const Coverage* coverage);

// A POST under kNodePath, whose request and reply are protobuf.
template <typename Request, typename Handle>
void AddInternalRoute(Router& router, const std::string& name, Lane lane, Handle handle) {
  const auto parse = [handle](const HttpRequest& http) -> absl::StatusOr<HttpReply> {
    Request request;
    if (!request.ParseFromString(http.body)) return absl::InvalidArgumentError("the request is malformed");
    return handle(request, http);
  };
  router.Add({"POST", kNodePath + name, {}, parse, lane});
}

template <typename Response>
absl::StatusOr<HttpReply> ProtobufReply(const absl::StatusOr<Response>& response) {
  FP_RETURN_IF_ERROR(response.status());
  return HttpReply{200, kProtobufType, response->SerializeAsString()};
}

template <typename Request, typename Handle>
void AddProtobufRoute(Router& router, const std::string& name, Handle handle, Lane lane = Lane::kQuery) {
  AddInternalRoute<Request>(router, name, lane, [handle](const Request& request, const HttpRequest& /*http*/) {
    return ProtobufReply(handle(request));
  });
}

void WriteCoverage(const Coverage& coverage, JsonWriter& json);
// An object of the members that `fill` writes, followed by the coverage.
HttpReply AnswerReply(const Coverage& coverage, const std::function<void(JsonWriter&)>& fill);

}  // namespace fleetprof
