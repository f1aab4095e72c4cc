#pragma once

#include <functional>
#include <memory>
#include <string>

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
  virtual absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) = 0;
  virtual absl::StatusOr<pb::SqlResult> Sql(const pb::SqlRequest& request) = 0;
  virtual absl::StatusOr<pb::SeriesList> Series(const pb::SeriesRequest& request) = 0;
  virtual absl::StatusOr<pb::DeviceList> Devices(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) = 0;
};

// The references must outlive it. `progress` tells how far the store's worker has read.
std::shared_ptr<Node> MakeLocalNode(Store& store, const SqlEngine& sql, std::function<pb::Progress()> progress);

// Each method is a POST of its request to kNodePath plus its name in lower case.
inline constexpr char kNodePath[] = "/internal/v1/";
std::shared_ptr<Node> MakeRemoteNode(std::string url);

}  // namespace fleetprof
