#pragma once

#include <string>
#include <vector>

#include "query/cluster/planner.h"

namespace fleetprof {

template <typename Data>
struct Answer {
  Data data;
  Coverage coverage;
};

// Which sessions a request is about, and how long workers may take to catch up with the log.
struct Scope {
  pb::Selector selector;
  Nanos wait = 2 * kSecond;
};

// Answers questions by pushing them down to the nodes and merging what comes back. It keeps no state, and is the same
// for one store and for a cluster. Thread-safe. A node's trouble makes an answer incomplete, not a failure. Naming a
// session that does not exist gives kNotFound, or kUnavailable while it may yet turn up.
class QueryService {
 public:
  explicit QueryService(Cluster cluster) : cluster_(std::move(cluster)) {}

  absl::StatusOr<Plan> Sessions(const Scope& scope) const;
  // The scope must name a session. The query runs on each of its parts, and their rows follow each other.
  absl::StatusOr<Answer<pb::SqlResult>> Sql(const Scope& scope, const std::string& sql) const;
  // One list for each request, all from the same parts. Parts and times are filled in from the scope.
  absl::StatusOr<Answer<std::vector<pb::SeriesList>>> Series(const Scope& scope,
                                                             const std::vector<pb::SeriesRequest>& requests) const;
  // In order of name, with current gauges only.
  absl::StatusOr<Answer<pb::DeviceList>> Devices(Nanos wait) const;
  absl::StatusOr<Answer<pb::RejectedList>> Rejected(const pb::RejectedRequest& request, Nanos wait) const;

 private:
  absl::StatusOr<Answer<pb::SqlResult>> SqlOnce(const Scope& scope, const std::string& sql) const;
  absl::StatusOr<Answer<std::vector<pb::SeriesList>>> SeriesOnce(const Scope& scope,
                                                                 std::vector<pb::SeriesRequest> requests) const;
  // For questions that every node answers from its whole store. One whole replica is enough.
  template <typename Response, typename Call>
  absl::StatusOr<Answer<std::vector<Response>>> AskAll(Nanos wait, Call call) const;

  const Cluster cluster_;
};

}  // namespace fleetprof
