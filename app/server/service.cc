#include "app/server/service.h"

#include "app/server/guarded_log.h"
#include "app/server/routes.h"
#include "ingest/log/embedded/embedded_log.h"
#include "parse/session/session_schema.h"
#include "query/cluster/worker_proof.h"
#include "store/backup/backup_file.h"

namespace fleetprof {

absl::StatusOr<std::unique_ptr<Service>> Service::Start(ServiceSpec spec) {
  std::unique_ptr<Service> self(new Service(std::move(spec)));
  if (const std::unique_ptr<DataDirectory>& directory = self->spec_.directory) {
    self->disk_ = {directory->path(), self->spec_.retention ? self->spec_.retention->min_free_bytes : 0};
    absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(directory->store(), self->spec_.store);
    if (absl::IsDataLoss(store.status()) && !self->spec_.store.read_only)
      return Within("the store is damaged; see `fleetprof check --repair`", store.status());
    FP_ASSIGN_OR_RETURN(self->store_, std::move(store));
  }
  FP_RETURN_IF_ERROR(self->OpenLog());
  self->sql_ = std::make_unique<SqlEngine>(SessionSchema());
  if (self->store_) {
    self->MakeArchiver();
    if (self->log_) FP_RETURN_IF_ERROR(self->StartWorker());
    self->node_ = MakeLocalNode(*self->store_, self->archiver_.get(),
                                self->worker_ ? std::optional(self->ControlWorker()) : std::nullopt);
  }
  self->AddRoutes();
  if (self->uploads()) self->StartArchiver();
  return self;
}

absl::Status Service::OpenLog() {
  if (spec_.kafka) {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<KafkaLog> log, KafkaLog::Open(*spec_.kafka));
    kafka_ = std::make_unique<KafkaCluster>(*log, spec_.credentials);
    producers_log_ = log_ = std::move(log);
    if (spec_.directory)
      FP_RETURN_IF_ERROR(spec_.directory->BindToLog(DataDirectory::kKafkaLogName + spec_.kafka->group()));
  } else if (spec_.embedded_log) {
    FP_RETURN_IF_ERROR(spec_.directory->BindToLog("its embedded log"));
    absl::StatusOr<std::unique_ptr<EmbeddedLog>> opened = OpenEmbeddedLog(spec_.directory->log());
    if (absl::IsDataLoss(opened.status())) {
      return Within(
          fmt::format("move {} away, which loses the sessions that were open", spec_.directory->log().string()),
          opened.status());
    }
    FP_ASSIGN_OR_RETURN(std::unique_ptr<EmbeddedLog> log, std::move(opened));
    embedded_log_ = log.get();
    log_ = std::move(log);
    producers_log_ = std::make_shared<GuardedLog>(log_, disk_);
  }
  return absl::OkStatus();
}

absl::Status Service::StartWorker() {
  FP_ASSIGN_OR_RETURN(*identity_.mutable_id(), spec_.directory->WorkerId());
  identity_.set_url(spec_.advertised_url);
  identity_.set_replica(spec_.kafka.value_or(KafkaOptions()).replica);
  identity_.set_bucket(ValidUtf8(spec_.store.bucket_url));
  if (spec_.retention) {
    identity_.set_retain_ns(spec_.retention->sessions.age);
    identity_.set_retain_bytes(spec_.retention->sessions.bytes);
  }
  FP_RETURN_IF_ERROR(AnnounceWorker());
  // Again with each rebalance, in case it was given up for gone, or the topic was made anew.
  spec_.worker.on_assigned = [this] {
    if (archiver_) archiver_->Wake();
    return AnnounceWorker();
  };
  spec_.worker.seals.on_leaving = uploads() && !kafka_;
  // With the embedded log it is ingest that stops, and the worker goes on to read the deletions.
  if (kafka_) spec_.worker.check_room = std::bind_front(&DiskSpace::CheckRoom, disk_);
  if (!kafka_ && uploads()) spec_.worker.check_room = WaitForHistory();
  spec_.worker.fatal_records = &fatal_records_.emplace(spec_.directory->fatal_records());
  worker_ = std::make_unique<Worker>(*log_, *store_, spec_.worker);
  ClusterChores chores;
  if (kafka_) {
    chores = {std::bind_front(&KafkaCluster::AgreeOnRetention, kafka_.get()),
              std::bind_front(&Service::StayAnnounced, this)};
  }
  if (uploads()) chores.history = ShareHistory();
  if (!spec_.retention) return absl::OkStatus();
  janitor_ = std::make_unique<Janitor>(*log_, embedded_log_, *store_, disk_, *spec_.retention, std::move(chores));
  summariser_ = std::make_unique<Summariser>(*store_, std::bind_front(&DiskSpace::CheckRoom, disk_));
  return absl::OkStatus();
}

absl::StatusOr<pb::WorkerAnnouncement> Service::MakeAnnouncement() {
  pb::WorkerAnnouncement announcement = identity_;
  FP_ASSIGN_OR_RETURN(bool has_imports, store_->HasHadImports());
  if (std::string cursor; has_imports && uploads()) {
    FP_ASSIGN_OR_RETURN(const auto waiting, store_->bucket_notes().ToUpload(kNoPartition, cursor, 1));
    has_imports = !waiting.empty();
  }
  announcement.set_holds_imports(has_imports);
  std::vector<std::string> digests = spec_.token_digests();
  if (spec_.credentials.token) digests.push_back(TokenDigest(spec_.credentials.token->Current()));
  AddProofs(digests, announcement);
  return announcement;
}

absl::Status Service::AnnounceWorker() {
  if (!kafka_) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const pb::WorkerAnnouncement announcement, MakeAnnouncement());
  return kafka_->Announce(announcement);
}

// Its tokens may have changed, and a topic that is not compacted drops announcements.
absl::Status Service::StayAnnounced() {
  const std::lock_guard lock(announcing_mutex_);
  if (worker_->is_leaving()) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const pb::WorkerAnnouncement announcement, MakeAnnouncement());
  return kafka_->StayAnnounced(announcement);
}

WorkerControl Service::ControlWorker() {
  const auto find_peer = [this](const std::string& id) -> absl::StatusOr<std::shared_ptr<Node>> {
    FP_ASSIGN_OR_RETURN(const Nodes nodes, kafka_ ? kafka_->FindNodes() : Nodes());
    const auto peer = std::ranges::find(nodes, id, [](const auto& node) { return node->worker().id(); });
    if (peer == nodes.end()) return Error(Code::kUnavailable, "it knows no worker {}", id);
    return *peer;
  };
  Worker* worker = worker_.get();
  return {
      .identity = identity_,
      .progress = std::bind_front(&Service::ProgressOfWorker, this),
      .readiness = [this] { return disk_.CheckRoom().ok() ? worker_->readiness() : disk_.CheckRoom(); },
      .is_leaving = std::bind_front(&Worker::is_leaving, worker),
      .acknowledge_losses = std::bind_front(&Worker::AcknowledgeLosses, worker),
      .rebuild = std::bind_front(&Worker::Rebuild, worker),
      .leave =
          [this] {
            const std::lock_guard lock(announcing_mutex_);
            return worker_->Leave(2 * kMinute);
          },
      .find_peer = find_peer,
      .announce = std::bind_front(&Service::AnnounceWorker, this),
      .verify_log =
          [this] { return embedded_log_ == nullptr ? std::vector<std::string>() : embedded_log_->VerifyFiles(); },
      .erase_deleted = [this] { return embedded_log_ == nullptr ? absl::OkStatus() : embedded_log_->EraseDeleted(); }};
}

void Service::AddRoutes() {
  // A lone worker of a cluster answers for its store, and cannot vouch for the log.
  const bool covers_log = spec_.queries_cluster || spec_.embedded_log;
  cluster_ = {[this] { return FindNodes(); },
              [this, covers_log] { return covers_log ? ReadEndOffsets() : EndOffsets(); }};
  if (spec_.queries_cluster) cluster_.withdraw = std::bind_front(&KafkaCluster::Withdraw, kafka_.get());
  if (kafka_) cluster_.describe_expiry = std::bind_front(&KafkaCluster::DescribeExpiry, kafka_.get());
  cluster_.received_before = std::bind_front(&Service::ReceivedBefore, this);
  cluster_.has_bucket = !spec_.store.bucket_url.empty();
  if (spec_.queries_cluster && cluster_.has_bucket) gone_workers_.emplace(cluster_);
  // A store of its own has a cache already.
  const size_t cache_bytes = spec_.queries_cluster ? size_t{256} << 20 : 0;
  queries_ = std::make_unique<QueryService>(cluster_.places(), *sql_, spec_.metrics.gauge_lifetime, cache_bytes);
  AddSessionRoutes(router_, *queries_);
  AddSeriesRoutes(router_, *queries_);
  AddCompareRoute(router_, *queries_);
  AddSqlRoutes(router_, *queries_, engines_);
  AddProfileRoute(router_, *queries_, debug_files_);
  AddTimelineRoutes(router_, *queries_);
  AddExportRoute(router_, *queries_, debug_files_);
  if (log_) AddPyroscopeRoutes(router_, pushed_.emplace(*producers_log_), rates_);
  if (log_) AddRelabelRoute(router_, *queries_, *producers_log_);
  if (log_) AddCaptureRoute(router_, *queries_, *producers_log_, rates_);
  AddRecordRoutes(router_, *queries_, producers_log_.get(), spec_.open_sessions, rates_);
  AddAdminRoutes(router_, cluster_, log_.get());
  AddDataRoutes(router_, cluster_, log_.get(), store_ ? std::bind_front(&Service::Backup, this) : BackupSource());
  AddWebRoutes(router_);
  if (node_ && kafka_) AddNodeRoutes(router_, *node_);

  HealthSources health{.devices = covers_log ? queries_.get() : nullptr, .metrics = spec_.metrics};
  health.readiness = [this] {
    if (worker_) FP_RETURN_IF_ERROR(ControlWorker().readiness());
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
          .open_part_bytes = store_->open_parts().memory_bytes(),
          .summarised_parts = store_->summarised_parts(),
          .log_bytes = embedded_log_ == nullptr ? std::nullopt : std::optional(embedded_log_->SizeOnDisk()),
          .free_bytes = disk_.FreeBytes(),
          .is_disk_full = !disk_.CheckRoom().ok(),
          .has_met_damage =
              !store_->database().damage().ok() || (embedded_log_ != nullptr && !embedded_log_->damage().ok()),
          .bucket = uploads() ? std::optional(DescribeBucket()) : std::nullopt};
}

absl::Status Service::Backup(const std::function<absl::Status(std::string_view)>& sink) {
  // A damaged file or a full disk can keep it from being rewritten, and a backup is then needed all the more.
  if (const absl::Status erased = ControlWorker().erase_deleted(); !erased.ok())
    LogWarning("the backup may hold records of deleted sessions: " + MessageOf(erased));
  FP_ASSIGN_OR_RETURN(const DataDirectory::Scratch copy, spec_.directory->MakeScratch());
  // With the log held still, the two are as a kill at that moment would have left them.
  const auto copy_store = [&] { return store_->database().Checkpoint(*copy / "store"); };
  FP_RETURN_IF_ERROR(embedded_log_ == nullptr ? copy_store() : embedded_log_->Checkpoint(*copy / "log", copy_store));
  FP_RETURN_IF_ERROR(spec_.directory->CopyIdentityTo(*copy));
  return WriteBackup(*copy, sink);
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
