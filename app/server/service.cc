#include "app/server/service.h"

#include "app/server/routes.h"
#include "ingest/log/embedded/embedded_log.h"
#include "parse/session/session_schema.h"

namespace fleetprof {

absl::StatusOr<std::unique_ptr<Service>> Service::Start(ServiceSpec spec) {
  std::unique_ptr<Service> self(new Service(std::move(spec)));
  if (const std::unique_ptr<DataDirectory>& directory = self->spec_.directory) {
    FP_ASSIGN_OR_RETURN(self->store_, Store::Open(directory->store(), self->spec_.store));
  }
  FP_RETURN_IF_ERROR(self->OpenLog());
  self->sql_ = std::make_unique<SqlEngine>(SessionSchema());
  if (self->store_) {
    if (self->log_) FP_RETURN_IF_ERROR(self->StartWorker());
    self->node_ =
        MakeLocalNode(*self->store_, *self->sql_, self->worker_ ? std::optional(self->ControlWorker()) : std::nullopt);
  }
  self->AddRoutes();
  return self;
}

absl::Status Service::OpenLog() {
  if (spec_.kafka) {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<KafkaLog> log, KafkaLog::Open(*spec_.kafka));
    kafka_ = std::make_unique<KafkaCluster>(*log);
    log_ = std::move(log);
    if (spec_.directory) FP_RETURN_IF_ERROR(spec_.directory->BindToLog("the Kafka group " + spec_.kafka->group()));
  } else if (spec_.embedded_log) {
    FP_RETURN_IF_ERROR(spec_.directory->BindToLog("its embedded log"));
    FP_ASSIGN_OR_RETURN(log_, OpenEmbeddedLog(spec_.directory->log()));
  }
  return absl::OkStatus();
}

absl::Status Service::StartWorker() {
  FP_ASSIGN_OR_RETURN(*identity_.mutable_id(), spec_.directory->WorkerId());
  identity_.set_url(spec_.advertised_url);
  identity_.set_replica(spec_.kafka.value_or(KafkaOptions()).replica);
  FP_RETURN_IF_ERROR(AnnounceWorker());
  // Again with each rebalance, in case it was given up for gone, or the topic was made anew.
  spec_.worker.on_assigned = std::bind_front(&Service::AnnounceWorker, this);
  worker_ = std::make_unique<Worker>(*log_, *store_, spec_.worker);
  return absl::OkStatus();
}

absl::Status Service::AnnounceWorker() {
  if (!kafka_) return absl::OkStatus();
  pb::WorkerAnnouncement announcement = identity_;
  FP_ASSIGN_OR_RETURN(const bool has_imports, store_->HasHadImports());
  announcement.set_holds_imports(has_imports);
  return kafka_->Announce(announcement);
}

WorkerControl Service::ControlWorker() {
  const auto find_peer = [this](const std::string& id) -> absl::StatusOr<std::shared_ptr<Node>> {
    FP_ASSIGN_OR_RETURN(const Nodes nodes, kafka_ ? kafka_->FindNodes() : Nodes());
    const auto peer = std::ranges::find(nodes, id, [](const auto& node) { return node->worker().id(); });
    if (peer == nodes.end()) return Error(Code::kUnavailable, "it knows no worker {}", id);
    return *peer;
  };
  Worker* worker = worker_.get();
  return {.identity = identity_,
          .progress = std::bind_front(&Worker::progress, worker),
          .readiness = std::bind_front(&Worker::readiness, worker),
          .is_leaving = std::bind_front(&Worker::is_leaving, worker),
          .acknowledge_losses = std::bind_front(&Worker::AcknowledgeLosses, worker),
          .rebuild = std::bind_front(&Worker::Rebuild, worker),
          .leave = std::bind_front(&Worker::Leave, worker, 2 * kMinute),
          .find_peer = find_peer,
          .announce = std::bind_front(&Service::AnnounceWorker, this)};
}

void Service::AddRoutes() {
  // A lone worker of a cluster answers for its store, and cannot vouch for the log.
  const bool covers_log = spec_.queries_cluster || spec_.embedded_log;
  cluster_ = {[this] { return FindNodes(); },
              [this, covers_log] { return covers_log ? ReadEndOffsets() : EndOffsets(); }};
  if (spec_.queries_cluster) cluster_.withdraw = std::bind_front(&KafkaCluster::Withdraw, kafka_.get());
  cluster_.received_before = std::bind_front(&Service::ReceivedBefore, this);
  queries_ = std::make_unique<QueryService>(cluster_, *sql_, spec_.metrics.gauge_lifetime);
  AddSessionRoutes(router_, *queries_);
  AddSeriesRoutes(router_, *queries_);
  AddSqlRoutes(router_, *queries_);
  AddProfileRoute(router_, *queries_);
  AddExportRoute(router_, *queries_);
  if (log_) AddCaptureRoute(router_, *queries_, *log_);
  AddRecordRoutes(router_, *queries_, log_.get());
  AddAdminRoutes(router_, cluster_, log_.get());
  AddWebRoutes(router_);
  if (node_ && kafka_) AddNodeRoutes(router_, *node_);

  HealthSources health{.devices = covers_log ? queries_.get() : nullptr, .metrics = spec_.metrics};
  health.readiness = [this] {
    if (worker_) FP_RETURN_IF_ERROR(worker_->readiness());
    return log_ ? ReadEndOffsets().status() : absl::OkStatus();
  };
  if (worker_) health.worker = [this] { return DescribeWorker(); };
  AddHealthRoutes(router_, *queries_, health);
}

absl::StatusOr<EndOffsets> Service::ReadEndOffsets() {
  return kafka_ ? kafka_->ReadEndOffsets() : log_->ReadEndOffsets();
}

absl::StatusOr<Nodes> Service::FindNodes() {
  if (!spec_.queries_cluster) return Nodes{node_};
  FP_ASSIGN_OR_RETURN(Nodes nodes, kafka_->FindNodes());
  if (node_)
    std::ranges::replace_if(nodes, [&](const auto& node) { return node->worker().id() == identity_.id(); }, node_);
  return nodes;
}

absl::StatusOr<std::vector<Partition>> Service::ReceivedBefore(const EndOffsets& records, Nanos time) {
  std::map<Partition, Nanos> times;
  for (const auto& [partition, offset] : records) times[partition] = time;
  FP_ASSIGN_OR_RETURN(const EndOffsets later, log_->FindFirstAfter(times));
  std::vector<Partition> partitions;
  for (const auto& [partition, offset] : records) {
    if (!later.contains(partition) || later.at(partition) > offset) partitions.push_back(partition);
  }
  return partitions;
}

WorkerHealth Service::DescribeWorker() {
  return {.counters = worker_->counters(),
          .progress = worker_->progress(),
          .end_offsets = ReadEndOffsets().value_or(EndOffsets()),
          .store_bytes = store_->SizeOnDisk(),
          .open_parts = store_->open_parts().size(),
          .deferred_parts = store_->open_parts().deferred_size(),
          .open_part_bytes = store_->open_parts().memory_bytes()};
}

absl::Status Service::CatchUp() const {
  if (!spec_.embedded_log) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const EndOffsets ends, log_->ReadEndOffsets());
  for (int tries = 1;; ++tries) {
    const pb::Progress progress = worker_->progress();
    if (!progress.partitions().empty() && progress.partitions(0).next_offset() >= ends.begin()->second)
      return absl::OkStatus();
    FP_RETURN_IF_ERROR(worker_->health());
    if (tries == 200) LogInfo("decoding the records that are only in the log");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

absl::Status Service::AnnounceLocally(const std::string& url) {
  return spec_.directory ? spec_.directory->AnnounceServer(url) : absl::OkStatus();
}

}  // namespace fleetprof
