#include <atomic>
#include <future>

#include "base/http/http_client.h"
#include "query/cluster/node.h"

namespace fleetprof {
namespace {

// Every query starts with this call, so a worker that is frozen costs each query this long; and for a while after,
// less.
constexpr Nanos kProbeTimeout = 2 * kSecond;
constexpr Nanos kSuspectProbeTimeout = 200 * kMillisecond;
constexpr Nanos kSuspicionLasts = 15 * kSecond;
constexpr Nanos kListTimeout = 10 * kSecond;
constexpr Nanos kWorkTimeout = 70 * kSecond;
constexpr Nanos kChoreTimeout = 60 * kMinute;

class RemoteNode final : public Node {
 public:
  // Without credentials, it is never called.
  RemoteNode(pb::WorkerAnnouncement worker, std::optional<HttpCredentials> credentials)
      : worker_(std::move(worker)), credentials_(std::move(credentials)) {}

  std::string name() const override { return "the worker at " + worker_.url(); }
  const pb::WorkerAnnouncement& worker() const override { return worker_; }

  absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) override {
    const bool is_suspect = SteadyNow() < suspect_until_;
    auto progress = Call<pb::Progress>("progress", request, is_suspect ? kSuspectProbeTimeout : kProbeTimeout);
    if (progress.ok() || !is_suspect) suspect_until_ = progress.ok() ? 0 : SteadyNow() + kSuspicionLasts;
    return progress;
  }
  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override {
    return Call<pb::PartList>("parts", request, kListTimeout);
  }
  absl::StatusOr<pb::FetchReply> Fetch(const pb::FetchRequest& request) override {
    return Call<pb::FetchReply>("fetch", request, kWorkTimeout);
  }
  absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) override {
    return Call<pb::DeviceList>("devices", request, kListTimeout);
  }
  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) override {
    return Call<pb::RejectedList>("rejected", request, kListTimeout);
  }

  absl::StatusOr<pb::WorkerStatus> Status(const pb::Empty& request) override {
    return Call<pb::WorkerStatus>("status", request, kListTimeout);
  }
  absl::StatusOr<pb::Empty> Acknowledge(const pb::Empty& request) override {
    return Call<pb::Empty>("acknowledge", request, kWorkTimeout);
  }
  absl::StatusOr<pb::RebuildReply> Rebuild(const pb::RebuildRequest& request) override {
    return Call<pb::RebuildReply>("rebuild", request, kChoreTimeout);
  }
  absl::StatusOr<pb::Empty> Leave(const pb::Empty& request) override {
    return Call<pb::Empty>("leave", request, kChoreTimeout);
  }
  absl::StatusOr<pb::ExportedPart> Export(const pb::ExportRequest& request) override {
    return Call<pb::ExportedPart>("export", request, kWorkTimeout);
  }
  absl::StatusOr<pb::Empty> Adopt(const pb::AdoptRequest& request) override {
    return Call<pb::Empty>("adopt", request, kChoreTimeout);
  }
  absl::StatusOr<pb::Empty> Release(const pb::PartKeys& request) override {
    return Call<pb::Empty>("release", request, kWorkTimeout);
  }
  absl::StatusOr<pb::Empty> Delete(const pb::DeleteRequest& request) override {
    return Call<pb::Empty>("delete", request, kChoreTimeout);
  }
  absl::StatusOr<pb::CheckReport> Check(const pb::Empty& request) override {
    return Call<pb::CheckReport>("check", request, kChoreTimeout);
  }

 private:
  static absl::Status MalformedAnswer() { return absl::UnavailableError("its answer is malformed"); }

  absl::StatusOr<HttpReply> Post(const char* method, const google::protobuf::MessageLite& request, Nanos timeout) {
    if (!credentials_) {
      return absl::UnavailableError(
          "it is not asked, since it has not proved that it knows its caller's --token-file; add that to its --tokens");
    }
    // A long call is waited for only while the worker answers short ones. Those go on another thread, since this one is
    // inside libcurl.
    Nanos probed = SteadyNow();
    const auto is_alive = [&] {
      if (SteadyNow() - probed < kProbeTimeout) return true;
      const bool answers = std::async(std::launch::async, [this] { return Progress({}).ok(); }).get();
      probed = SteadyNow();
      return answers;
    };
    HttpOptions options;
    if (timeout > kProbeTimeout) options.keep_waiting = is_alive;
    options.credentials = *credentials_;
    options.connections = &connections_;
    absl::StatusOr<HttpReply> reply =
        HttpPost(worker_.url() + kNodePath + method, kProtobufType, request.SerializeAsString(), timeout, options);
    const absl::Status status = reply.ok() ? StatusOfReply(*reply) : reply.status();
    if (absl::IsUnknown(status)) return absl::UnavailableError(status.message());
    // Passed on as it is, this would blame the token of whoever asked us.
    if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status))
      return Error(Code::kUnavailable, "it refuses the --token-file of its caller: {}", MessageOf(status));
    // Not by us, so the worker is stopping.
    if (reply.ok() && absl::IsCancelled(status)) return absl::UnavailableError("it is stopping");
    FP_RETURN_IF_ERROR(status);
    return reply;
  }

  template <typename Response>
  absl::StatusOr<Response> Call(const char* method, const google::protobuf::MessageLite& request, Nanos timeout) {
    FP_ASSIGN_OR_RETURN(const HttpReply reply, Post(method, request, timeout));
    Response response;
    if (!response.ParseFromString(reply.body)) return MalformedAnswer();
    return response;
  }

  const pb::WorkerAnnouncement worker_;
  const std::optional<HttpCredentials> credentials_;
  HttpConnections connections_;
  std::atomic<Nanos> suspect_until_ = 0;
};

}  // namespace

std::shared_ptr<Node> MakeUnprovenNode(pb::WorkerAnnouncement worker) {
  return std::make_shared<RemoteNode>(std::move(worker), std::nullopt);
}

std::shared_ptr<Node> MakeRemoteNode(pb::WorkerAnnouncement worker, HttpCredentials credentials) {
  return std::make_shared<RemoteNode>(std::move(worker), std::move(credentials));
}

}  // namespace fleetprof
