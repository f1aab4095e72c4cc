#include "app/server/route_support.h"

namespace fleetprof {
namespace {

constexpr Nanos kMaxWait = 2 * kMinute;

}  // namespace

absl::Status SelectSession(const std::string& name, pb::Selector& selector) {
  const size_t at = name.find('@');
  selector.set_session_id(name.substr(0, at));
  if (at != std::string::npos) selector.set_instance(name.substr(at + 1));
  return selector.session_id().empty() ? absl::InvalidArgumentError("the session's id is empty") : absl::OkStatus();
}

absl::StatusOr<Scope> ReadScope(const HttpRequest& request) {
  Scope scope;
  pb::Selector& selector = scope.selector;
  if (const auto session = request.Find("session")) FP_RETURN_IF_ERROR(SelectSession(*session, selector));
  selector.set_device(request.Find("device").value_or(""));
  FP_RETURN_IF_ERROR(ParseLabels(request.All("label"), *selector.mutable_labels()));
  const Nanos now = UnixNow();
  if (const auto text = request.Find("from")) {
    FP_ASSIGN_OR_RETURN(const Nanos from, ParseTime(*text, now));
    selector.set_from_ns(from);
  }
  if (const auto text = request.Find("to")) {
    FP_ASSIGN_OR_RETURN(const Nanos to, ParseTime(*text, now));
    if (selector.has_from_ns() && to < selector.from_ns()) return absl::InvalidArgumentError("'to' is before 'from'");
    selector.set_to_ns(to);
  }
  if (const auto text = request.Find("wait")) {
    FP_ASSIGN_OR_RETURN(scope.wait, ParseDuration(*text));
    if (scope.wait > kMaxWait) return Error(Code::kInvalidArgument, "wait may be at most {} s", kMaxWait / kSecond);
  }
  return scope;
}

void WriteCoverage(const Coverage& coverage, JsonWriter& json) {
  json.Key("complete").Bool(coverage.complete()).Key("as_of").Seconds(coverage.as_of_ns);
  json.Key("missing").Array([&] {
    for (const Coverage::Missing& missing : coverage.missing) {
      json.Object([&] { json.Key("kind").Text(missing.kind).Key("message").Text(missing.message); });
    }
  });
  json.Key("warnings").Array([&] {
    for (const std::string& warning : coverage.warnings) json.Text(warning);
  });
}

HttpReply AnswerReply(const Coverage& coverage, const std::function<void(JsonWriter&)>& fill) {
  JsonWriter json;
  json.Object([&] {
    fill(json);
    WriteCoverage(coverage, json);
  });
  return {200, kJsonType, json.Take()};
}

}  // namespace fleetprof
