#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ingest/log/http/credentials.h"
#include "proto/admin.pb.h"
#include "proto/cluster.pb.h"
#include "query/sql/sql_engine.h"
#include "store/store.h"

namespace fleetprof {

// A store that answers for its parts, in this process or in a worker. Thread-safe. kUnavailable, kNotFound and
// kDataLoss are the node's trouble, and another may do better; other failures are the request's.
class Node {
 public:
  virtual ~Node() = default;

  virtual std::string name() const = 0;
  virtual const pb::WorkerAnnouncement& worker() const = 0;

  // For queries.
  virtual absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) = 0;
  // A failure of the sink is passed on.
  virtual absl::Status Sql(const pb::SqlRequest& request, const std::stop_token& cancelled, const RowSink& sink) = 0;
  virtual absl::StatusOr<pb::Stacks> Stacks(const pb::StacksRequest& request, const std::stop_token& cancelled) = 0;
  virtual absl::StatusOr<pb::SeriesList> Series(const pb::SeriesRequest& request) = 0;
  virtual absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) = 0;
  virtual absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) = 0;

  // For operators. Each may be repeated.
  virtual absl::StatusOr<pb::WorkerStatus> Status(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::Empty> Acknowledge(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::RebuildReply> Rebuild(const pb::RebuildRequest& request) = 0;
  virtual absl::StatusOr<pb::Empty> Leave(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::ExportedPart> Export(const pb::ExportRequest& request) = 0;
  // Returns once the copies are durable.
  virtual absl::StatusOr<pb::Empty> Adopt(const pb::AdoptRequest& request) = 0;
  virtual absl::StatusOr<pb::Empty> Release(const pb::PartKeys& request) = 0;
  // Returns once that is durable.
  virtual absl::StatusOr<pb::Empty> Delete(const pb::DeleteRequest& request) = 0;
  virtual absl::StatusOr<pb::CheckReport> Check(const pb::Empty& request) = 0;
};

inline bool IsNodeTrouble(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsNotFound(status) || absl::IsDataLoss(status);
}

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

// The references must outlive it. Without a worker, it only answers queries.
std::shared_ptr<Node> MakeLocalNode(Store& store, const SqlEngine& sql, std::optional<WorkerControl> worker);

// Each method is a POST of its request to kNodePath plus its name in lower case. It remembers that the worker has
// stopped answering, so keep it.
inline constexpr char kNodePath[] = "/internal/v1/";
std::shared_ptr<Node> MakeRemoteNode(pb::WorkerAnnouncement worker, HttpCredentials credentials);
// One that is never called, and fails every request. It is listed so that answers can say that they lack it.
std::shared_ptr<Node> MakeUnprovenNode(pb::WorkerAnnouncement worker);

}  // namespace fleetprof
