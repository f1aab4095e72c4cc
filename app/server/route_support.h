// What the JSON routes share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "app/server/router.h"
#include "proto/support/json_writer.h"
#include "query/cluster/query_service.h"

namespace fleetprof {

// "id" or "id@instance".
absl::Status SelectSession(const std::string& name, pb::Selector& selector);
// From the parameters session, device, label, from, to and wait.
absl::StatusOr<Scope> ReadScope(const HttpRequest& request);

// A POST under kNodePath, whose request and reply are protobuf.
template <typename Request, typename Handle>
void AddProtobufRoute(Router& router, const std::string& name, Handle handle) {
  router.Add({"POST", kNodePath + name, {}, [handle](const HttpRequest& http) -> absl::StatusOr<HttpReply> {
                Request request;
                if (!request.ParseFromString(http.body)) return absl::InvalidArgumentError("the request is malformed");
                FP_ASSIGN_OR_RETURN(const auto response, handle(request));
                return HttpReply{200, kProtobufType, response.SerializeAsString()};
              }});
}

void WriteCoverage(const Coverage& coverage, JsonWriter& json);
// An object of the members that `fill` writes, followed by the coverage.
HttpReply AnswerReply(const Coverage& coverage, const std::function<void(JsonWriter&)>& fill);

}  // namespace fleetprof
