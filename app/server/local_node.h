#pragma once

#include <functional>
#include <optional>

#include "parse/archive/archiver.h"
#include "query/cluster/node.h"
#include "store/store.h"

namespace fleetprof {

// The worker that fills a local node's store. All must be thread-safe.
struct WorkerControl {
  pb::WorkerAnnouncement identity;
  std::function<pb::Progress()> progress;
  std::function<absl::Status()> readiness;
  std::function<bool()> is_leaving;
  std::function<absl::Status()> acknowledge_losses;
  std::function<absl::StatusOr<pb::RebuildReply>(const pb::RebuildRequest&)> rebuild;
  std::function<absl::Status()> leave;
  std::function<absl::StatusOr<std::shared_ptr<Node>>(const std::string& worker_id)> find_peer;
  // Tells the cluster what has changed about it.
  std::function<absl::Status()> announce;
  // Describes the damaged files of a log that lies beside the store.
  std::function<std::vector<std::string>()> verify_log;
  // Takes deleted sessions out of such a log.
  std::function<absl::Status()> erase_deleted;
};

// The store and its archiver, if it has one, must outlive it. Without a worker, it is only a source.
std::shared_ptr<Node> MakeLocalNode(Store& store, Archiver* archiver, std::optional<WorkerControl> worker);

}  // namespace fleetprof
