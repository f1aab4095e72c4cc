#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "ingest/capture/publish.h"
#include "query/export/session_json.h"

namespace fleetprof {
namespace {

absl::StatusOr<HttpReply> PostCapture(LogWriter& log, const HttpRequest& request) {
  const std::string file = request.Find("file").value_or("capture");
  pb::SessionHeader header;
  header.set_id(request.Find("session").value_or(SessionIdOfFile(file)));
  header.set_device(request.Find("device").value_or("unknown"));
  FP_RETURN_IF_ERROR(ParseLabels(request.All("label"), *header.mutable_labels()));
  const absl::StatusOr<Capture> capture = Capture::Open({.files = {request.upload_path}});
  if (!capture.ok()) {
    const std::string why = MessageOf(capture.status());
    return absl::Status(capture.status().code(),
                        why.starts_with(request.upload_path) ? file + why.substr(request.upload_path.size()) : why);
  }
  header.set_instance(capture->instance());
  FP_RETURN_IF_ERROR(ValidateHeader(header));
  FP_ASSIGN_OR_RETURN(const CaptureReport report, SendCapture(*capture, header, log, [](uint64_t /*done*/) {}));
  return AnswerReply({.as_of_ns = UnixNow()}, [&](JsonWriter& json) {
    json.Key("session").Text(SessionName(header)).Key("device").Text(header.device());
    json.Key("segments").Int(report.segments).Key("bytes").Int(report.bytes).Key("damage").Array([&] {
      for (const pb::Damage& damage : report.damage) WriteDamage(damage, json);
    });
  });
}

}  // namespace

void AddCaptureRoute(Router& router, LogWriter& log) {
  router.Add({.method = "POST",
              .path = "/api/v1/captures",
              .parameters = {"file", "session", "device", "label"},
              .handle = std::bind_front(PostCapture, std::ref(log)),
              .takes_upload = true});
}

}  // namespace fleetprof
