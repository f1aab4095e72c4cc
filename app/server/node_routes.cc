#include "app/server/route_support.h"
#include "app/server/routes.h"

namespace fleetprof {

void AddNodeRoutes(Router& router, Node& node) {
  const auto add = [&]<typename Request, typename Response>(const char* name,
                                                            Response (Node::*method)(const Request&)) {
    AddProtobufRoute<Request>(router, name, std::bind_front(method, &node));
  };
  add("progress", &Node::Progress);
  add("parts", &Node::Parts);
  add("sql", &Node::Sql);
  add("series", &Node::Series);
  add("devices", &Node::Devices);
  add("rejected", &Node::Rejected);
  add("status", &Node::Status);
  add("acknowledge", &Node::Acknowledge);
  add("rebuild", &Node::Rebuild);
  add("leave", &Node::Leave);
  add("export", &Node::Export);
  add("adopt", &Node::Adopt);
  add("release", &Node::Release);
}

}  // namespace fleetprof
