#include "app/server/route_support.h"

#include "base/text.h"
#include "proto/matchers.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr Nanos kMaxWait = 2 * kMinute;
constexpr Nanos kMaxQueryTime = 30 * kMinute;
constexpr size_t kWholeReplyBytes = size_t{128} << 10;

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
  for (const std::string& pattern : request.All("device")) {
    if (pattern.empty()) return absl::InvalidArgumentError("the device's name is empty");
    AddPattern(pattern, *selector.mutable_device_matcher());
  }
  FP_RETURN_IF_ERROR(ParseMatchers(request.All("label"), *selector.mutable_label_matchers()));
  const Nanos now = UnixNow();
  if (const auto text = request.Find("from")) {
    FP_ASSIGN_OR_RETURN(const Nanos from, ParseTime(*text, now));
    selector.set_from_ns(from);
    // "The last hour" does not reach to a sample that a wrong clock has dated next year.
    if (text->starts_with('-')) selector.set_to_ns(now);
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

std::vector<std::string_view> WithScope(std::vector<std::string_view> parameters) {
  parameters.insert(parameters.end(), {"session", "device", "label", "from", "to", "wait"});
  return parameters;
}

absl::StatusOr<Plan> FindStoredCapture(const QueryService& queries, Scope scope, const Caller& caller, bool any_id) {
  absl::StatusOr<Plan> named = queries.Sessions(scope);
  if (named.ok() || !any_id) return named;
  scope.selector.clear_session_id();
  FP_ASSIGN_OR_RETURN(Plan plan, queries.Sessions(scope));
  std::erase_if(plan.sessions, [&](const PlannedSession& session) {
    return caller.OwnSessionId(session.header().id()) != session.header().id();
  });
  if (plan.sessions.empty()) return named;
  plan.sessions.resize(1);
  return plan;
}

absl::StatusOr<Matchers> ReadTrackMatchers(const HttpRequest& request) {
  Matchers matchers;
  FP_RETURN_IF_ERROR(ParseMatchers(request.All("match"), matchers));
  for (const std::string_view label :
       {tracks::kPidLabel, tracks::kProcessLabel, tracks::kProgramLabel, tracks::kGpuLabel}) {
    for (const std::string& pattern : request.All(label)) AddPattern(pattern, MatcherOf(label, matchers));
  }
  return matchers;
}

absl::StatusOr<bool> ReadSwitch(const HttpRequest& request, const std::string& name) {
  const std::string text = request.Find(name).value_or("false");
  if (text != "true" && text != "false") return Error(Code::kInvalidArgument, "{} is true or false", name);
  return text == "true";
}

absl::StatusOr<Watchdog> ReadWatchdog(const HttpRequest& request, Nanos fallback) {
  Watchdog watchdog{fallback, request.cancelled};
  if (const auto text = request.Find("timeout")) {
    FP_ASSIGN_OR_RETURN(watchdog.allowed, ParseDuration(*text));
  }
  if (watchdog.allowed <= kMaxQueryTime) return watchdog;
  return Error(Code::kInvalidArgument, "timeout may be at most {} minutes", kMaxQueryTime / kMinute);
}

StreamedReply::StreamedReply(const HttpRequest& request, HttpReply head, const Watchdog* watchdog)
    : stream_(request.stream), reply_(std::move(head)) {
  // With time to say that time is up.
  if (watchdog != nullptr) deadline_ = watchdog->start + watchdog->allowed + (5 * kSecond);
}

absl::Status StreamedReply::Write(std::string_view bytes) {
  reply_.body += bytes;
  if (stream_ != nullptr) return reply_.body.size() < kWholeReplyBytes ? absl::OkStatus() : Flush();
  if (reply_.body.size() <= 4 * kMaxBodyBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError("a reply of this size needs HTTP/1.1");
}

absl::Status StreamedReply::Flush() {
  const std::string bytes = std::exchange(reply_.body, {});
  if (!std::exchange(has_begun_, true)) FP_RETURN_IF_ERROR(stream_->Begin(reply_, deadline_));
  return stream_->Write(bytes);
}

absl::StatusOr<HttpReply> StreamedReply::Finish() {
  if (has_begun_) FP_RETURN_IF_ERROR(Flush());
  return std::move(reply_);
}

absl::Status RetryableLog::Append(std::span<const OutgoingRecord> records) {
  absl::Status appended = log_.Append(records);
  if (!absl::IsUnavailable(appended) && !absl::IsResourceExhausted(appended)) return appended;
  router_.Count(refusals::kLogUnavailable);
  return absl::UnavailableError(appended.message());
}

HttpReply DownloadReply(const std::string& file_name, std::string content_type, const Coverage* coverage) {
  // RFC 6266: the name in ASCII for those who know no other, and in UTF-8.
  std::string name = ValidUtf8(file_name);
  const auto is_special = [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0 && c != '.' && c != '-'; };
  std::ranges::replace_if(name, is_special, '_');
  std::string plain = name;
  std::ranges::replace_if(plain, [](unsigned char c) { return c >= 0x80; }, '_');
  HttpReply reply{200, std::move(content_type)};
  reply.headers.emplace_back("Content-Disposition",
                             fmt::format("attachment; filename=\"{}\"{}", plain,
                                         plain == name ? "" : "; filename*=UTF-8''" + UrlEncode(name)));
  if (coverage == nullptr) return reply;
  // Proxies take only a few KB of headers.
  Coverage start = *coverage;
  start.missing.resize(std::min<size_t>(start.missing.size(), 3));
  start.warnings.resize(std::min<size_t>(start.warnings.size(), 3));
  JsonWriter json;
  json.Object([&] { WriteCoverage(start, json); });
  std::string ascii(json.text());
  std::ranges::replace_if(ascii, [](unsigned char c) { return c > '~'; }, '?');
  reply.headers.emplace_back(kCoverageHeader, std::move(ascii));
  return reply;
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
