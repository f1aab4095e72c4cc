#include "app/server/service.h"

#include <set>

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
  if (self->store_) {
    if (self->log_) self->worker_ = std::make_unique<Worker>(*self->log_, *self->store_, self->spec_.worker);
    self->sql_ = std::make_unique<SqlEngine>(SessionSchema());
    self->node_ = MakeLocalNode(*self->store_, *self->sql_, [worker = self->worker_.get()] {
      return worker != nullptr ? worker->progress() : pb::Progress();
    });
  }
  self->AddRoutes();
  return self;
}

absl::Status Service::OpenLog() {
  if (spec_.kafka) {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<KafkaLog> log, KafkaLog::Open(*spec_.kafka));
    kafka_ = log.get();
    log_ = std::move(log);
    if (spec_.directory) {
      FP_RETURN_IF_ERROR(spec_.directory->BindToLog("the Kafka group " + spec_.kafka->group()));
      FP_ASSIGN_OR_RETURN(worker_id_, spec_.directory->WorkerId());
    }
  } else if (spec_.embedded_log) {
    FP_RETURN_IF_ERROR(spec_.directory->BindToLog("its embedded log"));
    FP_ASSIGN_OR_RETURN(log_, OpenEmbeddedLog(spec_.directory->log()));
  }
  return absl::OkStatus();
}

void Service::AddRoutes() {
  // A lone worker of a cluster answers for its store, and cannot vouch for the log.
  const bool covers_log = spec_.queries_cluster || spec_.embedded_log;
  queries_ = std::make_unique<QueryService>(Cluster{
      [this] { return FindNodes(); }, [this, covers_log] { return covers_log ? ReadEndOffsets() : EndOffsets(); }});
  AddSessionRoutes(router_, *queries_);
  AddSeriesRoutes(router_, *queries_);
  AddSqlRoute(router_, *queries_);
  AddRecordRoutes(router_, *queries_, log_.get());
  if (node_ && kafka_ != nullptr) AddNodeRoutes(router_, *node_);

  HealthSources health{.devices = covers_log ? queries_.get() : nullptr};
  health.readiness = [this] {
    if (worker_) FP_RETURN_IF_ERROR(worker_->health());
    return log_ ? ReadEndOffsets().status() : absl::OkStatus();
  };
  if (worker_) health.worker = [this] { return DescribeWorker(); };
  AddHealthRoutes(router_, health);
}

absl::Status Service::RecentLogFailure() {
  const std::lock_guard lock(mutex_);
  return SteadyNow() < next_log_attempt_ ? log_failure_ : absl::OkStatus();
}

absl::StatusOr<EndOffsets> Service::ReadEndOffsets() {
  constexpr Nanos kPauseAfterFailure = 5 * kSecond;
  FP_RETURN_IF_ERROR(RecentLogFailure());
  absl::StatusOr<EndOffsets> ends = log_->ReadEndOffsets();
  if (ends.ok()) return ends;
  const std::lock_guard lock(mutex_);
  log_failure_ = ends.status();
  next_log_attempt_ = SteadyNow() + kPauseAfterFailure;
  return ends;
}

absl::StatusOr<Nodes> Service::FindNodes() {
  Nodes nodes;
  if (node_) nodes.push_back(node_);
  if (!spec_.queries_cluster) return nodes;
  const absl::Status failure = RecentLogFailure();
  const auto workers = failure.ok() ? kafka_->ReadWorkers() : failure;
  const std::lock_guard lock(mutex_);
  if (workers.ok()) known_workers_ = *workers;
  if (!known_workers_) return workers.status();
  // A worker whose directory was replaced has two announcements of one address.
  std::set<std::string> urls;
  for (const pb::WorkerAnnouncement& worker : *known_workers_) {
    if (worker.id() != worker_id_ && urls.insert(worker.url()).second) nodes.push_back(MakeRemoteNode(worker.url()));
  }
  return nodes;
}

WorkerHealth Service::DescribeWorker() {
  return {.counters = worker_->counters(),
          .progress = worker_->progress(),
          .end_offsets = ReadEndOffsets().value_or(EndOffsets()),
          .store_bytes = store_->SizeOnDisk(),
          .open_parts = store_->open_parts().size(),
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

absl::Status Service::Announce(const std::string& local_url, const std::string& advertised_url) {
  if (!spec_.directory) return absl::OkStatus();
  FP_RETURN_IF_ERROR(spec_.directory->AnnounceServer(local_url));
  if (!spec_.kafka) return absl::OkStatus();
  pb::WorkerAnnouncement announcement;
  announcement.set_id(worker_id_);
  announcement.set_url(advertised_url);
  announcement.set_replica(spec_.kafka->replica);
  return kafka_->Announce(announcement);
}

}  // namespace fleetprof
