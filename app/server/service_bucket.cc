// Wires a store's archiver to its worker and their cluster.
#include "app/server/service.h"

namespace fleetprof {
namespace {

// A small history is then there for the first request.
constexpr Nanos kLongestWaitForHistory = 3 * kSecond;
constexpr Nanos kLongestPauseOfDecoding = 10 * kSecond;
constexpr Nanos kLongestWaitToLeave = 10 * kSecond;
constexpr Nanos kLongestWaitForTheBucket = 15 * kSecond;

}  // namespace

void Service::MakeArchiver() {
  if (store_->bucket() == nullptr || spec_.store.read_only) return;
  ArchiveSetup setup{.replica = spec_.kafka.value_or(KafkaOptions()).replica, .disk = disk_};
  if (log_) {
    setup.own_partitions = [this] {
      const pb::Progress progress = worker_->progress();
      std::set<Partition> own;
      for (const pb::PartitionProgress& each : progress.partitions()) own.insert(each.partition());
      return own;
    };
    setup.count_partitions = [this]() -> absl::StatusOr<size_t> {
      FP_ASSIGN_OR_RETURN(const EndOffsets ends, ReadEndOffsets());
      return ends.size();
    };
    setup.rebuild = [this](const pb::RebuildRequest& request) { return worker_->Rebuild(request); };
  }
  if (kafka_) setup.partitions_to_await = std::bind_front(&Service::PartitionsToAwait, this);
  archiver_ = std::make_unique<Archiver>(*store_, std::move(setup));
  if (spec_.is_server && !uploads()) {
    LogWarning(fmt::format("this store reads its history from {}, but without --bucket it uploads nothing",
                           store_->bucket()->url()));
  }
}

void Service::StartArchiver() {
  archiver_->Start(spec_.archive);
  const auto is_ready = [&] {
    const pb::Progress progress = ProgressOfWorker();
    return !progress.partitions().empty() && !progress.partitions(0).is_restoring();
  };
  for (const Nanos deadline = SteadyNow() + kLongestWaitForHistory; !kafka_ && !is_ready() && SteadyNow() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

pb::Progress Service::ProgressOfWorker() const {
  pb::Progress progress = worker_->progress();
  if (uploads()) archiver_->Annotate(progress);
  return progress;
}

// The embedded log may be new, or from a backup, and then only the bucket knows which records are sent again.
std::function<absl::Status()> Service::WaitForHistory() {
  return [this, deadline = SteadyNow() + kLongestPauseOfDecoding] {
    return SteadyNow() >= deadline ? absl::OkStatus() : archiver_->CheckHasHistory();
  };
}

SharedHistory Service::ShareHistory() {
  const auto ask_peers = [this] {
    std::map<Partition, uint64_t> sizes;
    for (const pb::WorkerStatus& peer : kafka_ ? AskPeers() : std::vector<pb::WorkerStatus>())
      sizes.insert(peer.history_bytes().begin(), peer.history_bytes().end());
    uint64_t total = 0;
    for (const auto& [partition, bytes] : sizes) total += archiver_->IsAnothers(partition) ? bytes : 0;
    return total;
  };
  return {std::bind_front(&Archiver::CheckHasHistory, archiver_.get()),
          std::bind_front(&Archiver::IsAnothers, archiver_.get()),
          std::bind_front(&Archiver::MeasureHistory, archiver_.get()), ask_peers};
}

// Those of its replica that answer.
std::vector<pb::WorkerStatus> Service::AskPeers() {
  Nodes peers = kafka_->FindNodes().value_or(Nodes());
  std::erase_if(peers, [&](const auto& peer) {
    return peer->worker().replica() != identity_.replica() || peer->worker().id() == identity_.id();
  });
  // The short call first, which does not wait long for one that is frozen.
  const auto states = InParallel(peers.size(), [&](size_t i) -> absl::StatusOr<pb::WorkerStatus> {
    FP_RETURN_IF_ERROR(peers[i]->Progress({}).status());
    return peers[i]->Status({});
  });
  std::vector<pb::WorkerStatus> answers;
  for (const absl::StatusOr<pb::WorkerStatus>& state : states) {
    if (state.ok()) answers.push_back(*state);
  }
  return answers;
}

std::set<Partition> Service::PartitionsToAwait() {
  std::set<Partition> awaited;
  for (const pb::WorkerStatus& peer : AskPeers())
    awaited.insert(peer.partitions_to_upload().begin(), peer.partitions_to_upload().end());
  return awaited;
}

BucketHealth Service::DescribeBucket() const {
  const Bucket::Traffic& traffic = store_->bucket()->traffic();
  return {.upload_delay = archiver_->upload_delay(),
          .is_failing = !archiver_->trouble().ok(),
          .cache_bytes = store_->columns().cached_bytes(),
          .requests_by_kind = {
              {"get", traffic.gets}, {"put", traffic.puts}, {"list", traffic.lists}, {"delete", traffic.deletes}}};
}

absl::Status Service::LeaveAllToTheBucket() {
  if (!uploads()) return absl::OkStatus();
  // It may have sessions to close.
  pushed_.reset();
  archiver_->Stop();
  // What a worker leaves out, its peers decode again.
  const auto deadline = [&] { return SteadyNow() + (kafka_ ? 0 : kLongestWaitForTheBucket); };
  const auto leave = [&]() -> absl::Status {
    // First what is finished, whatever becomes of the rest.
    if (absl::Status first = archiver_->UploadAll(deadline()); !absl::IsDataLoss(first)) FP_RETURN_IF_ERROR(first);
    FP_RETURN_IF_ERROR(CatchUp());
    const std::lock_guard lock(announcing_mutex_);
    const absl::Status left = worker_->Leave(kLongestWaitToLeave);
    FP_RETURN_IF_ERROR(archiver_->UploadAll(deadline()));
    FP_RETURN_IF_ERROR(left);
    return kafka_ ? kafka_->Withdraw(identity_.id()) : absl::OkStatus();
  };
  const absl::Status left = leave();
  if (!kafka_) return Within("the bucket lacks sessions, so keep the disk", left);
  if (!left.ok()) LogWarning("the bucket may lack sessions, so keep the disk or Kafka's records: " + MessageOf(left));
  return absl::OkStatus();
}

Service::~Service() {
  if (archiver_) archiver_->Stop();
}

}  // namespace fleetprof
