#include "ingest/log/http/http_client.h"
#include "query/cluster/node.h"

namespace fleetprof {
namespace {

constexpr Nanos kListTimeout = 10 * kSecond;
// A little over a query's own limit, which has the better message.
constexpr Nanos kWorkTimeout = 70 * kSecond;

class RemoteNode final : public Node {
 public:
  explicit RemoteNode(std::string url) : url_(std::move(url)) {}

  std::string name() const override { return "the worker at " + url_; }

  absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) override {
    return Call<pb::Progress>("progress", request, kListTimeout);
  }
  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override {
    return Call<pb::PartList>("parts", request, kListTimeout);
  }
  absl::StatusOr<pb::SqlResult> Sql(const pb::SqlRequest& request) override {
    return Call<pb::SqlResult>("sql", request, kWorkTimeout);
  }
  absl::StatusOr<pb::SeriesList> Series(const pb::SeriesRequest& request) override {
    return Call<pb::SeriesList>("series", request, kWorkTimeout);
  }
  absl::StatusOr<pb::DeviceList> Devices(const pb::Empty& request) override {
    return Call<pb::DeviceList>("devices", request, kListTimeout);
  }
  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) override {
    return Call<pb::RejectedList>("rejected", request, kListTimeout);
  }

 private:
  template <typename Response>
  absl::StatusOr<Response> Call(const char* method, const google::protobuf::MessageLite& request, Nanos timeout) const {
    FP_ASSIGN_OR_RETURN(const HttpReply reply,
                        HttpPost(url_ + kNodePath + method, kProtobufType, request.SerializeAsString(), timeout));
    const absl::Status status = StatusOfReply(reply);
    if (absl::IsUnknown(status)) return absl::UnavailableError(status.message());
    FP_RETURN_IF_ERROR(status);
    Response response;
    if (!response.ParseFromString(reply.body)) return absl::UnavailableError("its answer is malformed");
    return response;
  }

  const std::string url_;
};

}  // namespace

std::shared_ptr<Node> MakeRemoteNode(std::string url) { return std::make_shared<RemoteNode>(std::move(url)); }

}  // namespace fleetprof
