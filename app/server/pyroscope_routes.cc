// Takes profiles from Pyroscope's SDKs, by the two ways in which they send pprof.
#include <nlohmann/json.hpp>

#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "base/text.h"
#include "base/wire.h"
#include "ingest/profile/pprof_messages.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxPushedProfiles = 1000;
constexpr size_t kMaxPushedLabels = 100;
constexpr size_t kMaxServiceIdBytes = 64;

struct PushedProfile {
  std::map<std::string, std::string> labels;
  std::string_view pprof;
  // Other names for its types, as of mutexes and of blocking, whose own are the same.
  std::map<std::string, std::string, std::less<>> type_names;
};

absl::StatusOr<pb::SessionHeader> HeaderOfClient(const PushedProfile& profile, const Caller& caller) {
  const auto service = profile.labels.find("service_name");
  if (service == profile.labels.end() || service->second.empty())
    return absl::InvalidArgumentError("the profile has no application name");
  pb::SessionHeader header;
  header.set_id(std::string(CutText(service->second, kMaxServiceIdBytes)));
  std::ranges::replace_if(*header.mutable_id(), [](char c) { return c == '@' || c == '/'; }, '_');
  header.set_instance("0");
  header.set_device(caller.device.empty() ? service->second : caller.device);
  for (const auto& [key, value] : profile.labels) {
    // It tells apart the processes of one service.
    if (key == "__session_id__") AddLabel(*header.mutable_labels(), "client", value);
    if (!key.starts_with("__")) AddLabel(*header.mutable_labels(), key, value);
  }
  FP_RETURN_IF_ERROR(caller.Confine(header));
  FP_RETURN_IF_ERROR(ValidateHeader(header));
  return header;
}

class PushTaker {
 public:
  PushTaker(Router& router, PushedSessions& sessions, IngestRates& rates)
      : router_(router), sessions_(sessions), rates_(rates) {}

  // None is stored unless all can be read.
  absl::StatusOr<HttpReply> Take(const std::vector<PushedProfile>& profiles, const Caller& caller,
                                 std::string reply_type) const {
    std::vector<std::pair<pb::SessionHeader, std::vector<std::string>>> ready;
    IngestRates::BytesByDevice bytes;
    size_t total = 0;
    PprofAllowance allowance;
    for (const PushedProfile& profile : profiles) {
      auto& [header, messages] = ready.emplace_back();
      FP_ASSIGN_OR_RETURN(header, HeaderOfClient(profile, caller));
      const auto name_of_type = [&](std::string_view type) {
        const auto other = profile.type_names.find(type);
        return other == profile.type_names.end() ? std::string(type) : other->second;
      };
      FP_ASSIGN_OR_RETURN(
          messages,
          PprofToMessages(profile.pprof, {.process = profile.labels.at("service_name"), .name_of_type = name_of_type},
                          allowance));
      for (const std::string& message : messages) {
        bytes[header.device()] += std::ssize(message);
        total += message.size();
      }
      if (total > 4 * kMaxBodyBytes) return absl::ResourceExhaustedError("its profiles unpack to over 64 MiB");
    }
    if (const auto refusal = rates_.Admit(caller, bytes)) return router_.Refuse(*refusal, /*as_plain_text=*/false);
    for (const auto& [header, messages] : ready) {
      if (const absl::Status added = sessions_.Add(header, messages); !added.ok())
        return router_.Refuse({refusals::kLogUnavailable, MessageOf(added)}, /*as_plain_text=*/false);
    }
    return HttpReply{200, std::move(reply_type)};
  }

 private:
  Router& router_;
  PushedSessions& sessions_;
  IngestRates& rates_;
};

// A part of a multipart form, whose first line is its boundary. Empty if it has none of that name.
std::string_view FormPart(std::string_view form, std::string_view name) {
  const std::string boundary = fmt::format("\r\n{}", form.substr(0, std::min<size_t>(form.find("\r\n"), 100)));
  for (size_t end = 0; (end = form.find(boundary)) != std::string_view::npos;
       form.remove_prefix(end + boundary.size())) {
    const size_t content = form.substr(0, end).find("\r\n\r\n");
    if (content != std::string_view::npos &&
        form.substr(0, content).find(fmt::format(" name=\"{}\"", name)) != std::string_view::npos)
      return form.substr(content + 4, end - content - 4);
  }
  return {};
}

// `name` is like "api{build=42,site=lab}".
absl::StatusOr<HttpReply> PostIngest(const PushTaker& taker, const HttpRequest& http) {
  PushedProfile profile{.pprof = http.body};
  const std::string name = ValidUtf8(http.Find("name").value_or(""));
  std::string_view rest = name;
  profile.labels["service_name"] = Trim(TakeUntil(rest, '{'));
  for (rest = rest.substr(0, rest.rfind('}')); !rest.empty();) {
    std::string_view pair = TakeUntil(rest, ',');
    const std::string key(Trim(TakeUntil(pair, '=')));
    if (!key.empty()) profile.labels[key] = Trim(pair);
  }
  const bool is_form = http.body.starts_with("--");
  if (const std::string format = http.Find("format").value_or(is_form ? "pprof" : "folded"); format != "pprof") {
    return Error(Code::kInvalidArgument,
                 "the format is '{}', and only pprof is taken here; send a file with fleetprof publish", format);
  }
  if (is_form) {
    if (!FormPart(http.body, "prev_profile").empty()) {
      return absl::InvalidArgumentError(
          "this client sends totals since its start; upgrade it to one that sends differences");
    }
    profile.pprof = FormPart(http.body, "profile");
    const auto config =
        nlohmann::json::parse(FormPart(http.body, "sample_type_config"), nullptr, /*allow_exceptions=*/false);
    for (const auto& [type, settings] : config.items()) {
      if (settings.contains("display-name") && settings["display-name"].is_string())
        profile.type_names[type] = settings["display-name"];
    }
  }
  return taker.Take({profile}, http.caller, "text/plain");
}

// The values of a message's fields of that number.
std::vector<std::string_view> BytesFields(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  for (Wire wire(message); wire.Next();) {
    if (found.size() > kMaxPushedProfiles) throw Wire::Malformed("it has too many series, labels or profiles");
    wire.field() == number ? found.push_back(wire.Bytes()) : wire.Skip();
  }
  return found;
}

absl::StatusOr<HttpReply> PostPush(const PushTaker& taker, const HttpRequest& http) {
  enum PushField : uint8_t {
    kSeries = 1,
    kSeriesLabels = 1,
    kSeriesSamples = 2,
    kLabelName = 1,
    kLabelValue = 2,
    kRawProfile = 1
  };
  FP_ASSIGN_OR_RETURN(const std::string request, Gunzip(http.body));
  const auto first = [](std::string_view message, uint32_t number) {
    const std::vector<std::string_view> found = BytesFields(message, number);
    return found.empty() ? "" : found[0];
  };
  std::vector<PushedProfile> profiles;
  FP_RETURN_IF_ERROR(
      Within("the body is no PushRequest in protobuf", ReadWire([&] {
               for (const std::string_view series : BytesFields(request, kSeries)) {
                 PushedProfile profile;
                 for (const std::string_view label : BytesFields(series, kSeriesLabels)) {
                   profile.labels[ValidUtf8(CutText(first(label, kLabelName), 256))] =
                       ValidUtf8(CutText(first(label, kLabelValue), 256));
                 }
                 if (profile.labels.size() > kMaxPushedLabels) throw Wire::Malformed("it has too many labels");
                 if (const std::string kind = profile.labels["__name__"]; kind == "mutex" || kind == "block")
                   profile.type_names = {{"contentions", kind + "_count"}, {"delay", kind + "_duration"}};
                 for (const std::string_view sample : BytesFields(series, kSeriesSamples)) {
                   if (profiles.size() == kMaxPushedProfiles) throw Wire::Malformed("it has too many profiles");
                   profiles.emplace_back(profile).pprof = first(sample, kRawProfile);
                 }
               }
             })));
  return taker.Take(profiles, http.caller, "application/proto");
}

}  // namespace

void AddPyroscopeRoutes(Router& router, PushedSessions& sessions, IngestRates& rates) {
  const PushTaker taker(router, sessions, rates);
  // The profile itself says what the others do.
  router.Add({"POST",
              "/ingest",
              {"name", "format", "from", "until", "sampleRate", "spyName", "units", "aggregationType"},
              std::bind_front(PostIngest, taker),
              Lane::kIngest});
  router.Add({"POST", "/push.v1.PusherService/Push", {}, std::bind_front(PostPush, taker), Lane::kIngest});
}

}  // namespace fleetprof
