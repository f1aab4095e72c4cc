#include "app/cli/api_client.h"
#include "app/cli/capture_input.h"
#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

class Publisher {
 public:
  explicit Publisher(const Arguments& arguments) : arguments_(arguments) {}

  absl::Status Connect() {
    FP_ASSIGN_OR_RETURN(wait_timeout_, arguments_.Duration("wait-timeout"));
    FP_ASSIGN_OR_RETURN(const std::string where, arguments_.OneOf({"url", "brokers"}));
    if (where == "url") {
      FP_ASSIGN_OR_RETURN(HttpCredentials credentials, ReadCredentials(arguments_));
      api_ = std::make_unique<ApiClient>(arguments_.Text("url"), std::move(credentials));
      log_ = api_->OpenLog();
      caller_ = api_->FindCaller();
      return absl::OkStatus();
    }
    FP_ASSIGN_OR_RETURN(const KafkaOptions kafka, ReadKafkaOptions(arguments_));
    FP_ASSIGN_OR_RETURN(log_, KafkaLog::Open(kafka));
    if (!arguments_.Switch("wait")) return absl::OkStatus();
    // To know when the workers have the data, it asks them as a query service would.
    FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::ConnectToCluster(arguments_));
    api_ = std::make_unique<ApiClient>(std::move(client));
    return absl::OkStatus();
  }

  absl::StatusOr<Exit> Publish(const Capture& capture, pb::SessionHeader header) {
    // As the server will, so that the session is reported by the name that it gets.
    FP_RETURN_IF_ERROR(caller_.Confine(header));
    capture.AddOrigin(header);
    if (const auto stored = api_ ? FindUpToDateCopy(*api_, header) : std::nullopt) return ReportAlreadyStored(*stored);
    FP_ASSIGN_OR_RETURN(const CaptureReport report, PublishCapture(capture, header, *log_));
    return Conclude(header, report);
  }

  absl::StatusOr<Exit> Follow(StopSignals& signals) {
    FP_ASSIGN_OR_RETURN(const Nanos idle_timeout, arguments_.Duration("idle-timeout"));
    FP_ASSIGN_OR_RETURN(const std::vector<CapturePaths> captures, FindCaptures(arguments_.All("PATH")));
    if (captures.size() != 1 || captures[0].files.size() != 1) return UsageError("--follow takes one file");
    // Its content is not known yet, and timing decides what each record holds.
    FP_ASSIGN_OR_RETURN(pb::SessionHeader header, MakeHeader(arguments_, captures[0].name, RandomHex(16)));
    FP_RETURN_IF_ERROR(caller_.Confine(header));
    std::optional<ProgressLine> progress(std::in_place, "following " + header.id(), 0);
    uint64_t sent = 0;
    const auto emit = [&](std::string bytes) {
      sent += bytes.size();
      const OutgoingRecord record{header.id(), std::move(bytes)};
      return log_->Append({&record, 1});
    };
    const auto on_wait = [&] {
      progress->Update(sent);
      return !signals.Poll();
    };
    const absl::StatusOr<CaptureReport> report =
        FollowCapture(captures[0].files[0], header, emit, {idle_timeout, on_wait});
    progress.reset();
    FP_RETURN_IF_ERROR(report.status());
    return Conclude(header, *report);
  }

 private:
  absl::StatusOr<Exit> Conclude(const pb::SessionHeader& header, const CaptureReport& report) {
    std::optional<pb::PartInfo> stored;
    if (arguments_.Switch("wait")) {
      FP_ASSIGN_OR_RETURN(stored, api_->AwaitSession(header, wait_timeout_));
    }
    return ReportCapture("published", header, report, stored);
  }

  const Arguments& arguments_;
  Nanos wait_timeout_ = 0;
  std::unique_ptr<LogWriter> log_;
  std::unique_ptr<ApiClient> api_;
  Caller caller_;
};

absl::StatusOr<Exit> Publish(const Arguments& arguments) {
  std::optional<StopSignals> signals;
  if (arguments.Switch("follow")) signals.emplace();
  Publisher publisher(arguments);
  FP_RETURN_IF_ERROR(publisher.Connect());
  return signals ? publisher.Follow(*signals)
                 : ForEachCapture(arguments, std::bind_front(&Publisher::Publish, &publisher));
}

}  // namespace

Command PublishCommand() {
  return {
      "publish", "Append captures to the segment log, through a server or straight to Kafka.",
      Join({CaptureFlags(),
            {{"url", "URL", "A server that appends to its log.", BaseUrl(kDefaultAddress)}},
            CredentialFlags(),
            KafkaFlags(),
            {{"wait", "", "Return only once the data can be queried.", "", Flag::Kind::kSwitch},
             {"wait-timeout", "TIME", "How long --wait waits while the workers make progress.", "10m"},
             {"follow", "", "Keep reading a file or pipe that is still being written.", "", Flag::Kind::kSwitch},
             {"idle-timeout", "TIME", "With --follow, a file that has not grown for this long is finished.", "1m"}}}),
      Publish};
}

}  // namespace fleetprof
