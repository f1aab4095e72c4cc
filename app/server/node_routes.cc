#include "app/server/routes.h"

namespace fleetprof {
namespace {

template <typename Request, typename Response>
void AddMethod(Router& router, const std::string& name, Node& node,
               absl::StatusOr<Response> (Node::*method)(const Request&)) {
  router.Add({"POST", kNodePath + name, {}, [&node, method](const HttpRequest& http) -> absl::StatusOr<HttpReply> {
                Request request;
                if (!request.ParseFromString(http.body)) return absl::InvalidArgumentError("the request is malformed");
                FP_ASSIGN_OR_RETURN(const Response response, (node.*method)(request));
                return HttpReply{200, kProtobufType, response.SerializeAsString()};
              }});
}

}  // namespace

void AddNodeRoutes(Router& router, Node& node) {
  AddMethod(router, "progress", node, &Node::Progress);
  AddMethod(router, "parts", node, &Node::Parts);
  AddMethod(router, "sql", node, &Node::Sql);
  AddMethod(router, "series", node, &Node::Series);
  AddMethod(router, "devices", node, &Node::Devices);
  AddMethod(router, "rejected", node, &Node::Rejected);
}

}  // namespace fleetprof
