#pragma once

#include <string>

#include "query/query_service.h"

namespace fleetprof {

// Answers a Prometheus ReadRequest with samples; both are packed with Snappy. The protocol cannot say that an answer is
// incomplete, so one that lacks a worker or a part fails with kUnavailable, unless `allow_partial`.
absl::StatusOr<std::string> RemoteRead(const QueryService& queries, std::string_view request, Nanos wait,
                                       bool allow_partial);

}  // namespace fleetprof
