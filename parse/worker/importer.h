#pragma once

#include <functional>
#include <optional>
#include <string>

#include "parse/worker/pipeline.h"
#include "store/store.h"

namespace fleetprof {

// The store's whole copy of a session, if it has one: closed, and without gaps. For a session that is named after its
// file, also under another id. The copy is given the session's device and labels, as Relabelled says.
absl::StatusOr<std::optional<pb::PartInfo>> ClaimWholeCopy(Store& store, const pb::SessionHeader& session);

// Calls its argument with each record of one session, in order, up to the closing one.
using RecordSource = std::function<absl::Status(const std::function<absl::Status(std::string)>&)>;

// Decodes a session straight into a store, as a worker would, but without a log. On failure nothing is left.
absl::StatusOr<pb::PartInfo> ImportSession(const RecordSource& source, Store& store, Pipeline& pipeline);

}  // namespace fleetprof
