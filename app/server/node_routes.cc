#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/support/big_endian.h"

namespace fleetprof {
namespace {

absl::StatusOr<HttpReply> StreamNodeSql(Node& node, const pb::SqlRequest& request, const HttpRequest& http) {
  const Watchdog watchdog = Watchdog::From(request.limit(), {});
  StreamedReply reply(http, {200, kProtobufType}, &watchdog);
  pb::SqlFrame frame;
  const auto send = [&] { return reply.Write(BigEndian(frame.ByteSizeLong()) + frame.SerializeAsString()); };
  absl::Status ran = node.Sql(request, http.cancelled, [&](const pb::SqlResult& rows) {
    *frame.mutable_result() = rows;
    return send();
  });
  if (absl::IsCancelled(ran)) return ran;
  frame.mutable_end()->set_code(ran.raw_code());
  frame.mutable_end()->set_message(MessageOf(ran));
  FP_RETURN_IF_ERROR(send());
  return reply.Finish();
}

}  // namespace

void AddNodeRoutes(Router& router, Node& node) {
  const auto add = [&]<typename Request, typename Response>(const char* name, Response (Node::*method)(const Request&),
                                                            Lane lane = Lane::kWork) {
    AddProtobufRoute<Request>(router, name, std::bind_front(method, &node), lane);
  };
  add("progress", &Node::Progress, Lane::kQuick);
  add("parts", &Node::Parts, Lane::kQuick);
  AddInternalRoute<pb::SqlRequest>(router, "sql", Lane::kRows, std::bind_front(StreamNodeSql, std::ref(node)));
  AddInternalRoute<pb::StacksRequest>(router, "stacks", Lane::kWork,
                                      [&node](const auto& request, const HttpRequest& http) {
                                        return ProtobufReply(node.Stacks(request, http.cancelled));
                                      });
  add("series", &Node::Series);
  add("devices", &Node::Devices, Lane::kQuick);
  add("rejected", &Node::Rejected);
  add("status", &Node::Status, Lane::kQuick);
  add("acknowledge", &Node::Acknowledge);
  add("rebuild", &Node::Rebuild);
  add("leave", &Node::Leave);
  add("export", &Node::Export);
  add("adopt", &Node::Adopt);
  add("release", &Node::Release);
  add("delete", &Node::Delete);
  add("check", &Node::Check);
}

}  // namespace fleetprof
