#include "app/server/router.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "base/text.h"

namespace fleetprof {
namespace {

bool Matches(const Route& route, const std::string& path) {
  const size_t open = route.path.find('{');
  return open == std::string::npos ? path == route.path
                                   : path.size() > open && path.starts_with(route.path.substr(0, open));
}

absl::StatusOr<HttpReply> Dispatch(const Route& route, const HttpRequest& request) {
  if (request.method != route.method)
    return Error(Code::kUnimplemented, "{} takes {}, not {}", request.path, route.method, request.method);
  for (const auto& [name, value] : request.parameters) {
    if (std::ranges::find(route.parameters, name) != route.parameters.end()) continue;
    return Error(Code::kInvalidArgument, "{} has no parameter '{}'; it takes: {}", route.path, name,
                 fmt::join(route.parameters, ", "));
  }
  return route.handle(request);
}

HttpReply FailureReply(int status, const absl::Status& failure, bool as_plain_text) {
  HttpReply reply{status, "text/plain; charset=utf-8", Printable(MessageOf(failure))};
  if (!as_plain_text) {
    JsonWriter json;
    json.Object([&] { WriteError(failure, json); });
    reply = {status, kJsonType, json.Take()};
  }
  if (status == 429 || status == 503) reply.headers.emplace_back("Retry-After", "1");
  if (status == 401) reply.headers.emplace_back("WWW-Authenticate", R"(Bearer realm="fleetprof")");
  return reply;
}

}  // namespace

void WriteError(const absl::Status& failure, JsonWriter& json) {
  std::string code = absl::StatusCodeToString(failure.code());
  std::ranges::transform(code, code.begin(), [](unsigned char c) { return std::tolower(c); });
  json.Key("error").Object([&] { json.Key("code").Text(code).Key("message").Text(MessageOf(failure)); });
}

HttpReply ErrorReply(const absl::Status& failure, bool as_plain_text) {
  return FailureReply(HttpStatusOf(failure.code()), failure, as_plain_text);
}

Router::Router() {
  for (const RefusalReason& reason : refusals::kAll) metrics_.CountRefusals(reason.name, 0);
}

HttpReply Router::Refuse(const Refusal& refusal, bool as_plain_text) {
  Count(refusal.reason);
  return FailureReply(refusal.reason.status, {refusal.reason.code, refusal.message}, as_plain_text);
}

const Route* Router::Find(const std::string& path) const {
  const auto route = std::ranges::find_if(routes_, [&](const Route& candidate) { return Matches(candidate, path); });
  return route == routes_.end() ? nullptr : &*route;
}

HttpReply Router::Handle(const HttpRequest& request) {
  const Route* route = Find(request.path);
  if (route == nullptr) {
    return ErrorReply(Error(Code::kNotFound, "there is no route {}; /api/v1 lists them", request.path),
                      request.accepts_only_protobuf);
  }
  const Nanos start = SteadyNow();
  absl::StatusOr<HttpReply> result = Dispatch(*route, request);
  HttpReply reply = result.ok() ? *std::move(result) : ErrorReply(result.status(), request.accepts_only_protobuf);
  metrics_.ObserveRequest(route->path, reply.status, SteadyNow() - start);
  return reply;
}

}  // namespace fleetprof
