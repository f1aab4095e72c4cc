#include "app/admin/status.h"

#include <absl/time/time.h>

#include <set>

#include "base/text.h"
#include "base/text_map.h"
#include "query/read/planner.h"

namespace fleetprof {
namespace {

const pb::PartitionProgress* OwnedPartition(const WorkerState& worker, Partition partition) {
  if (!worker.status.ok()) return nullptr;
  const auto& all = worker.status->progress().partitions();
  const auto found = std::ranges::find(all, partition, &pb::PartitionProgress::partition);
  return found != all.end() && found->is_owned() ? &*found : nullptr;
}

void WriteWorker(const WorkerState& worker, JsonWriter& json, Coverage& coverage) {
  const pb::WorkerAnnouncement& identity = worker.node->worker();
  const std::string trouble = worker.status.ok() ? worker.status->trouble() : MessageOf(worker.status.status());
  std::string_view state = trouble.empty() ? "ready" : "not ready";
  if (!worker.status.ok() || worker.status->is_draining()) state = worker.status.ok() ? "draining" : "unreachable";
  if (!trouble.empty())
    coverage.missing.push_back({"worker", fmt::format("{} is {}: {}", worker.node->name(), state, trouble)});
  json.Key("id")
      .Text(identity.id())
      .Key("url")
      .Text(identity.url())
      .Key("replica")
      .Text(identity.replica())
      .Key("state")
      .Text(state);
  if (!worker.status.ok()) {
    json.Key("partitions").Null().Key("store_bytes").Null().Key("open_sessions").Null().Key("deferred_sessions").Null();
    return;
  }
  json.Key("partitions").Array([&] {
    for (const pb::PartitionProgress& partition : worker.status->progress().partitions()) {
      if (partition.is_owned()) json.Int(partition.partition());
    }
  });
  json.Key("store_bytes").Int(worker.status->store_bytes()).Key("open_sessions").Int(worker.status->open_parts());
  json.Key("deferred_sessions").Int(worker.status->deferred_parts());
  if (const std::string& why = worker.status->bucket_trouble(); !why.empty())
    coverage.warnings.push_back(fmt::format("{} has trouble with its bucket: {}", worker.node->name(), why));
  if (worker.status->deferred_parts() == 0) return;
  coverage.missing.push_back(
      {"part", fmt::format("{} has deferred {} open sessions; give it more --memory-mb, or add workers",
                           worker.node->name(), worker.status->deferred_parts())});
}

void WritePartition(const std::vector<WorkerState>& workers, const std::string& replica, Partition partition,
                    Offset end, JsonWriter& json, Coverage& coverage) {
  const auto note = [&](const std::string& what) {
    coverage.missing.push_back({"partition", fmt::format("in replica {}, partition {} {}", replica, partition, what)});
  };
  json.Key("partition").Int(partition).Key("replica").Text(replica).Key("end_offset").Int(end);
  const auto owner = std::ranges::find_if(workers, [&](const WorkerState& worker) {
    return worker.node->worker().replica() == replica && worker.Owns(partition);
  });
  if (owner == workers.end()) {
    json.Key("worker").Null().Key("lag").Null().Key("losses").Null();
    return note("has no worker");
  }
  const pb::PartitionProgress& progress = *OwnedPartition(*owner, partition);
  json.Key("worker").Text(owner->node->worker().id()).Key("lag").Int(std::max<Offset>(end - progress.next_offset(), 0));
  json.Key("losses").Int(progress.lost_size());
  for (const pb::LostRange& lost : progress.lost()) note(DescribeLoss(lost));
  if (!progress.history_gap().empty()) note(progress.history_gap());
}

void NoteRetention(const std::vector<WorkerState>& workers, Coverage& coverage) {
  const auto limits_of = [](const WorkerState& worker) {
    return RetentionLimits{worker.node->worker().retain_ns(), worker.node->worker().retain_bytes()};
  };
  const auto describe = [](const RetentionLimits& limits) {
    return fmt::format("--retain {} --retain-mb {}", absl::FormatDuration(absl::Nanoseconds(limits.age)),
                       limits.bytes >> 20);
  };
  if (workers.empty()) return;
  RetentionLimits loosest = limits_of(workers[0]);
  for (const WorkerState& worker : workers) loosest = loosest.Loosest(limits_of(worker));
  for (const WorkerState& worker : workers) {
    if (limits_of(worker) == loosest) continue;
    coverage.warnings.push_back(fmt::format("{} has {}, but the loosest of all workers holds: {}", worker.node->name(),
                                            describe(limits_of(worker)), describe(loosest)));
  }
}

// A worker finds what its peers have uploaded only in its own.
void NoteBuckets(const std::vector<WorkerState>& workers, Coverage& coverage) {
  for (size_t i = 1; i < workers.size(); ++i) {
    const pb::WorkerAnnouncement& one = workers[i - 1].node->worker();
    const pb::WorkerAnnouncement& other = workers[i].node->worker();
    if (one.replica() != other.replica() || one.bucket() == other.bucket()) continue;
    coverage.warnings.push_back(fmt::format("{} has --bucket '{}', but {} has '{}'", workers[i - 1].node->name(),
                                            one.bucket(), workers[i].node->name(), other.bucket()));
  }
}

absl::StatusOr<size_t> CountUnheldParts(const std::vector<WorkerState>& workers, const std::string& replica) {
  // By the hash of their keys, since there may be millions.
  absl::flat_hash_map<size_t, bool> is_held;
  std::set<Partition> owned;
  for (const WorkerState& worker : workers) {
    if (!worker.status.ok() || worker.node->worker().replica() != replica) continue;
    for (const pb::PartitionProgress& each : worker.status->progress().partitions()) {
      if (each.is_owned()) owned.insert(each.partition());
    }
  }
  for (const WorkerState& worker : workers) {
    pb::Selector page;
    page.set_limit(5000);
    while (worker.status.ok() && worker.node->worker().replica() == replica) {
      FP_ASSIGN_OR_RETURN(const pb::PartList list, worker.node->Parts(page));
      if (list.entries().empty()) break;
      for (const pb::PartList::Entry& entry : list.entries()) {
        // Only a partition's owner knows at once what has expired.
        const Partition partition = entry.part().partition();
        if (!entry.held() && !worker.Owns(partition) && owned.contains(partition)) continue;
        if (entry.part().state() != pb::PartInfo::OPEN) is_held[TextHash()(PartKey(entry.part()))] |= entry.held();
      }
      page.set_after_id(list.entries().rbegin()->part().session().id());
      page.set_after_instance(list.entries().rbegin()->part().session().instance());
    }
  }
  return std::ranges::count_if(is_held, [](const auto& part) { return !part.second; });
}

}  // namespace

bool WorkerState::Owns(Partition partition) const { return OwnedPartition(*this, partition) != nullptr; }

absl::StatusOr<std::vector<WorkerState>> ReadWorkerStates(const Cluster& cluster) {
  FP_ASSIGN_OR_RETURN(Nodes nodes, cluster.nodes());
  std::ranges::sort(nodes, {},
                    [](const auto& node) { return std::tie(node->worker().replica(), node->worker().url()); });
  return InParallel(nodes.size(), [&](size_t i) { return WorkerState{nodes[i], nodes[i]->Status({})}; });
}

absl::StatusOr<Coverage> WriteStatus(const Cluster& cluster, bool check_parts, JsonWriter& json) {
  Coverage coverage{.as_of_ns = UnixNow()};
  const absl::StatusOr<EndOffsets> ends = cluster.end_offsets();
  if (!ends.ok()) coverage.missing.push_back({"log", MessageOf(ends.status())});
  FP_ASSIGN_OR_RETURN(const std::vector<WorkerState> workers, ReadWorkerStates(cluster));
  if (workers.empty()) coverage.missing.push_back({"worker", "no worker has announced itself"});
  NoteRetention(workers, coverage);
  NoteBuckets(workers, coverage);
  std::set<std::string> replicas;
  json.Key("workers").Array([&] {
    for (const WorkerState& worker : workers) {
      if (!worker.node->worker().replica().empty()) replicas.insert(worker.node->worker().replica());
      json.Object([&] { WriteWorker(worker, json, coverage); });
    }
  });
  json.Key("partitions").Array([&] {
    for (const std::string& replica : replicas) {
      for (const auto& end : ends.value_or(EndOffsets()))
        json.Object([&] { WritePartition(workers, replica, end.first, end.second, json, coverage); });
    }
  });
  for (const std::string& replica : check_parts ? replicas : std::set<std::string>()) {
    FP_ASSIGN_OR_RETURN(const size_t unheld, CountUnheldParts(workers, replica));
    if (unheld == 0) continue;
    coverage.missing.push_back({"part", fmt::format("in replica {}, no worker that answers holds {}; `fleetprof replay "
                                                    "--all` rebuilds those that the log still has",
                                                    replica, Counted(unheld, "part"))});
  }
  return coverage;
}

absl::StatusOr<int> AcknowledgeLosses(const Cluster& cluster) {
  FP_ASSIGN_OR_RETURN(const EndOffsets ends, cluster.end_offsets());
  FP_ASSIGN_OR_RETURN(const std::vector<WorkerState> workers, ReadWorkerStates(cluster));
  for (const auto& end : ends) {
    if (std::ranges::none_of(workers, [&](const WorkerState& worker) { return worker.Owns(end.first); }))
      return Error(Code::kUnavailable, "partition {} has no worker to acknowledge its losses", end.first);
  }
  int losses = 0;
  for (const WorkerState& worker : workers) {
    if (!worker.status.ok()) continue;
    for (const pb::PartitionProgress& partition : worker.status->progress().partitions())
      losses += partition.lost_size();
    FP_RETURN_IF_ERROR(Within(worker.node->name(), worker.node->Acknowledge({}).status()));
  }
  return losses;
}

}  // namespace fleetprof
