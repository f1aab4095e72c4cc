#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "ingest/capture/publish.h"
#include "query/export/session_json.h"

namespace fleetprof {
namespace {

absl::StatusOr<HttpReply> PostCapture(Router& router, const QueryService& queries, LogWriter& log, IngestRates& rates,
                                      const HttpRequest& request) {
  const std::string file = request.Find("file").value_or("capture");
  pb::SessionHeader header;
  header.set_id(request.Find("session").value_or(SessionIdOfFile(file)));
  header.set_is_named_after_file(!request.Find("session"));
  header.set_device(request.Find("device").value_or(kUnknownDevice));
  FP_RETURN_IF_ERROR(ParseLabels(request.All("label"), *header.mutable_labels()));
  if (const absl::Status confined = request.caller.Confine(header); !confined.ok())
    return router.Refuse({refusals::kOtherDevice, MessageOf(confined)}, /*as_plain_text=*/false);
  const absl::StatusOr<Capture> capture = Capture::Open({.files = {request.upload_path}});
  if (!capture.ok()) {
    const std::string why = MessageOf(capture.status());
    return absl::Status(capture.status().code(),
                        why.starts_with(request.upload_path) ? file + why.substr(request.upload_path.size()) : why);
  }
  header.set_instance(capture->instance());
  FP_RETURN_IF_ERROR(ValidateHeader(header));
  capture->AddOrigin(header);
  if (const auto refusal = rates.Admit(request.caller, {{header.device(), capture->size()}}))
    return router.Refuse(*refusal, /*as_plain_text=*/false);
  Scope same{.wait = 0};
  same.selector.set_session_id(header.id());
  same.selector.set_instance(header.instance());
  same.selector.set_device(request.caller.device);
  Coverage coverage{.as_of_ns = UnixNow()};
  if (const auto stored = FindStoredCapture(queries, same, request.caller, header.is_named_after_file()); stored.ok()) {
    const pb::SessionHeader& known = stored->sessions.front().header();
    const std::optional<pb::SessionHeader> relabelled = Relabelled(known, header);
    header = relabelled.value_or(known);
    coverage.warnings.push_back(fmt::format("{} was already stored{}", header.id(),
                                            relabelled ? ", and now has the device and labels that were given" : ""));
  }
  RetryableLog retryable(log, router);
  // Even then, since its last records may be missing. Workers drop those that they have.
  FP_ASSIGN_OR_RETURN(const CaptureReport report, SendCapture(*capture, header, retryable, [](uint64_t /*done*/) {}));
  return AnswerReply(coverage, [&](JsonWriter& json) {
    json.Key("session").Text(SessionName(header)).Key("device").Text(header.device());
    json.Key("segments").Int(report.segments).Key("bytes").Int(report.bytes).Key("damage").Array([&] {
      for (const pb::Damage& damage : report.damage) WriteDamage(damage, json);
    });
  });
}

}  // namespace

void AddCaptureRoute(Router& router, const QueryService& queries, LogWriter& log, IngestRates& rates) {
  router.Add(
      {.method = "POST",
       .path = "/api/v1/captures",
       .parameters = {"file", "session", "device", "label"},
       .handle = std::bind_front(PostCapture, std::ref(router), std::cref(queries), std::ref(log), std::ref(rates)),
       .lane = Lane::kWork,
       .takes_upload = true});
}

}  // namespace fleetprof
