#include "app/server/route_support.h"
#include "app/server/routes.h"

namespace fleetprof {

void AddNodeRoutes(Router& router, Node& node) {
  const auto add = [&]<typename Half, typename Request, typename Response>(
                       const char* name, Response (Half::*method)(const Request&), Lane lane = Lane::kWork) {
    AddProtobufRoute<Request>(router, name, std::bind_front(method, &node), lane);
  };
  add("progress", &Node::Progress, Lane::kQuick);
  add("parts", &Node::Parts, Lane::kQuick);
  add("fetch", &Node::Fetch, Lane::kFetch);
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
