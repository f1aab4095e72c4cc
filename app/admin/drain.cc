#include "app/admin/drain.h"

#include <fmt/format.h>

#include "app/admin/status.h"
#include "base/http/http_client.h"

namespace fleetprof {
namespace {

constexpr uint32_t kSessionsInAStep = 200;

struct Peer {
  Node* node;
  uint64_t store_bytes;
  pb::AdoptRequest request;
};

absl::StatusOr<const WorkerState*> FindWorker(const std::vector<WorkerState>& workers, const std::string& name) {
  std::vector<std::string> known;
  for (const WorkerState& worker : workers) {
    const pb::WorkerAnnouncement& identity = worker.node->worker();
    if (identity.id() == name || identity.url() == BaseUrl(name)) return &worker;
    known.push_back(fmt::format("{} ({})", identity.id(), identity.url()));
  }
  return Error(Code::kNotFound, "there is no worker '{}'; there are: {}", name, fmt::join(known, ", "));
}

absl::StatusOr<std::vector<Peer>> FindPeers(const std::vector<WorkerState>& workers, const Node& source) {
  std::vector<Peer> peers;
  for (const WorkerState& worker : workers) {
    if (worker.node.get() == &source || worker.node->worker().replica() != source.worker().replica() ||
        !worker.status.ok() || !worker.status->trouble().empty()) {
      continue;
    }
    peers.emplace_back(Peer{worker.node.get(), worker.status->store_bytes()})
        .request.set_from_worker(source.worker().id());
  }
  if (!peers.empty()) return peers;
  return Error(Code::kFailedPrecondition, "replica {} has no other worker that is ready to take its sessions",
               source.worker().replica());
}

absl::Status MoveParts(Node& source, const pb::PartList& list, std::vector<Peer>& peers, pb::DrainReply& reply) {
  pb::PartKeys moved;
  for (const pb::PartList::Entry& entry : list.entries()) {
    if (!entry.held() || entry.is_uploaded()) continue;
    Peer& emptiest = *std::ranges::min_element(peers, {}, &Peer::store_bytes);
    emptiest.store_bytes += entry.part().stored_bytes();
    emptiest.request.add_keys(PartKey(entry.part()));
    moved.add_keys(PartKey(entry.part()));
    reply.set_stored_bytes(reply.stored_bytes() + entry.part().stored_bytes());
  }
  reply.set_parts(moved.keys_size());
  const auto adopted = InParallel(peers.size(), [&](size_t i) {
    return peers[i].request.keys().empty()
               ? absl::OkStatus()
               : Within(peers[i].node->name(), peers[i].node->Adopt(peers[i].request).status());
  });
  for (const absl::Status& status : adopted) FP_RETURN_IF_ERROR(status);
  return Within(source.name(), source.Release(moved).status());
}

}  // namespace

absl::StatusOr<pb::DrainReply> DrainStep(const Cluster& cluster, const pb::DrainRequest& request) {
  if (!cluster.withdraw) return absl::FailedPreconditionError("this server is no query service of a Kafka cluster");
  FP_ASSIGN_OR_RETURN(const std::vector<WorkerState> workers, ReadWorkerStates(cluster));
  FP_ASSIGN_OR_RETURN(const WorkerState* found, FindWorker(workers, request.worker()));
  Node& source = *found->node;
  pb::DrainReply reply;
  if (request.forget()) {
    if (found->status.ok())
      return Error(Code::kFailedPrecondition, "{} still answers; drain it without --forget", source.name());
    FP_RETURN_IF_ERROR(cluster.withdraw(source.worker().id()));
    reply.set_had_imports(source.worker().holds_imports());
    return reply;
  }
  if (!found->status.ok()) {
    return Error(Code::kFailedPrecondition,
                 "{} is not answering; if it is gone for good, use --forget and then replay: {}", source.name(),
                 MessageOf(found->status.status()));
  }
  if (request.has_cursor() && !found->status->is_draining())
    return Error(Code::kFailedPrecondition, "{} was restarted meanwhile; drain it again", source.name());
  FP_ASSIGN_OR_RETURN(std::vector<Peer> peers, FindPeers(workers, source));
  FP_RETURN_IF_ERROR(Within(source.name(), source.Leave({}).status()));

  pb::Selector page = request.cursor();
  page.set_limit(kSessionsInAStep);
  FP_ASSIGN_OR_RETURN(const pb::PartList list, source.Parts(page));
  if (!list.entries().empty()) {
    FP_RETURN_IF_ERROR(MoveParts(source, list, peers, reply));
    const pb::SessionHeader& last = list.entries().rbegin()->part().session();
    reply.mutable_cursor()->set_after_id(last.id());
    reply.mutable_cursor()->set_after_instance(last.instance());
    return reply;
  }
  peers[0].request.set_with_rest(true);
  FP_RETURN_IF_ERROR(Within(peers[0].node->name(), peers[0].node->Adopt(peers[0].request).status()));
  FP_RETURN_IF_ERROR(cluster.withdraw(source.worker().id()));
  return reply;
}

}  // namespace fleetprof
