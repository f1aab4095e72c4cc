#pragma once

#include <memory>

#include "base/http/credentials.h"
#include "proto/admin.pb.h"
#include "query/read/block_source.h"

namespace fleetprof {

// What operators have a worker do. Thread-safe, and each call may be repeated.
class WorkerAdmin {
 public:
  virtual ~WorkerAdmin() = default;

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

// A worker, in this process or another. Answers see only its first half.
class Node : public BlockSource, public WorkerAdmin {};
using Nodes = std::vector<std::shared_ptr<Node>>;

// Each method is a POST of its request to kNodePath plus its name in lower case. It remembers that the worker has
// stopped answering, so keep it.
inline constexpr char kNodePath[] = "/internal/v1/";
std::shared_ptr<Node> MakeRemoteNode(pb::WorkerAnnouncement worker, HttpCredentials credentials);
// One that is never called, and fails every request. It is listed so that answers can say that they lack it.
std::shared_ptr<Node> MakeUnprovenNode(pb::WorkerAnnouncement worker);

}  // namespace fleetprof
