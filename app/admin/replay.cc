#include "app/admin/replay.h"

#include <set>

#include "app/admin/status.h"
#include "query/read/planner.h"

namespace fleetprof {
namespace {

class Rebuilds {
 public:
  explicit Rebuilds(std::vector<WorkerState> workers) : workers_(std::move(workers)) {}

  // `wants(worker, part)` chooses what each is asked for.
  template <typename Wants>
  void Ask(const pb::RebuildRequest& all, bool even_if_not_held, Wants wants) {
    const auto replies = InParallel(workers_.size(), [&](size_t i) -> absl::StatusOr<pb::RebuildReply> {
      FP_RETURN_IF_ERROR(workers_[i].status.status());
      pb::RebuildRequest own;
      own.set_even_if_not_held(even_if_not_held);
      for (const pb::RebuildRequest::Part& part : all.parts()) {
        if (wants(workers_[i], part)) *own.add_parts() = part;
      }
      return own.parts().empty() ? pb::RebuildReply() : workers_[i].node->Rebuild(own);
    });
    for (size_t i = 0; i < workers_.size(); ++i) {
      const Node& node = *workers_[i].node;
      if (!replies[i].ok()) {
        warnings_.insert(fmt::format("{} rebuilt nothing: {}", node.name(), MessageOf(replies[i].status())));
        continue;
      }
      for (const pb::RebuildReply::Outcome& outcome : replies[i]->outcomes()) {
        tried_.emplace(node.worker().replica(), outcome.key());
        if (failures_[outcome.key()].empty()) failures_[outcome.key()] = outcome.failure();
      }
    }
  }

  bool WasTried(const WorkerState& worker, const std::string& key) const {
    return tried_.contains({worker.node->worker().replica(), key});
  }

  pb::RebuildReply Conclude(const pb::RebuildRequest& all) const {
    pb::RebuildReply reply;
    reply.mutable_warnings()->Add(warnings_.begin(), warnings_.end());
    for (const pb::RebuildRequest::Part& part : all.parts()) {
      pb::RebuildReply::Outcome& outcome = *reply.add_outcomes();
      outcome.set_key(part.key());
      const auto found = failures_.find(part.key());
      outcome.set_failure(found != failures_.end() ? found->second
                                                   : "no worker that answers holds it or owns its partition");
    }
    return reply;
  }

 private:
  const std::vector<WorkerState> workers_;
  // Replica and key.
  std::set<std::pair<std::string, std::string>> tried_;
  std::map<std::string, std::string> failures_;
  std::set<std::string> warnings_;
};

}  // namespace

absl::StatusOr<pb::PartListing> ListPartsForReplay(const Cluster& cluster, const pb::Selector& selector) {
  FP_ASSIGN_OR_RETURN(const EndOffsets ends, cluster.end_offsets());
  if (ends.empty()) return absl::FailedPreconditionError("this server cannot see the whole log; ask the query service");
  FP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(cluster.places(), selector, 2 * kSecond));
  pb::PartListing listing;
  listing.set_partitions(ends.size());
  for (const Coverage::Missing& missing : plan.coverage.missing) {
    // What was lost is in no log either.
    if (!missing.is_for_good) listing.add_doubts(missing.message);
  }
  for (const PlannedSession& session : plan.sessions) {
    for (const PlannedPart& part : session.parts) *listing.add_parts() = part.info;
  }
  return listing;
}

absl::StatusOr<pb::RebuildReply> ReplayInPlace(const Cluster& cluster, const pb::RebuildRequest& request) {
  FP_ASSIGN_OR_RETURN(std::vector<WorkerState> workers, ReadWorkerStates(cluster));
  Rebuilds rebuilds(std::move(workers));
  rebuilds.Ask(request, /*even_if_not_held=*/false, [](const WorkerState&, const auto&) { return true; });
  rebuilds.Ask(request, /*even_if_not_held=*/true,
               [&](const WorkerState& worker, const pb::RebuildRequest::Part& part) {
                 return worker.Owns(part.partition()) && !rebuilds.WasTried(worker, part.key());
               });
  return rebuilds.Conclude(request);
}

}  // namespace fleetprof
