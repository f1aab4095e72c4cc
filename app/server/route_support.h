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

// An object of the members that `fill` writes, followed by the coverage.
HttpReply AnswerReply(const Coverage& coverage, const std::function<void(JsonWriter&)>& fill);

}  // namespace fleetprof
