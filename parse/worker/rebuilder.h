#pragma once

#include <functional>
#include <vector>

#include "ingest/log/log.h"
#include "parse/worker/pipeline.h"
#include "store/store.h"

namespace fleetprof {

// Decodes parts of one partition from the log again, each into a new generation that queries see only once it replaces
// the old. A part that the log no longer has whole leaves the store as it was. An open part is stored as sealed.
// Returns each part's outcome; fails only if the log or the store does.
absl::StatusOr<std::vector<absl::Status>> RebuildParts(LogReader& log, const std::vector<pb::PartInfo>& parts,
                                                       Store& store, size_t threads,
                                                       const std::function<void(uint64_t bytes)>& on_progress);

// The same for the parts of a request that the store's catalog lists as ended.
absl::StatusOr<pb::RebuildReply> RebuildListedParts(LogReader& log, const pb::RebuildRequest& request, Store& store,
                                                    size_t threads);

}  // namespace fleetprof
