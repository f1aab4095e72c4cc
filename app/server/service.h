#pragma once

#include <memory>
#include <optional>

#include "app/server/access/ingest_rates.h"
#include "app/server/access/open_sessions.h"
#include "app/server/data_directory.h"
#include "app/server/debug_files.h"
#include "app/server/local_node.h"
#include "app/server/pushed_sessions.h"
#include "app/server/router.h"
#include "parse/retention/janitor.h"
#include "parse/worker/summariser.h"
#include "parse/worker/worker.h"
#include "query/cluster/gone_workers.h"
#include "query/cluster/kafka_cluster.h"
#include "query/fleet/engine_process.h"
#include "query/query_service.h"

namespace fleetprof {

// Which parts of fleetprof a process runs.
struct ServiceSpec {
  // Null for no store.
  std::unique_ptr<DataDirectory> directory;
  // Only a process that is given a bucket here uploads to it.
  StoreOptions store;
  ArchiveOptions archive;
  // With a store, a worker reads whichever log is chosen.
  bool embedded_log = false;
  std::optional<KafkaOptions> kafka;
  WorkerOptions worker;
  // Whether queries cover all workers of the Kafka cluster, and not only the local store.
  bool queries_cluster = false;
  // Where the cluster finds this worker. That announcement outlives the process, so that answers can name the worker
  // whose sessions they lack.
  std::string advertised_url;
  MetricsOptions metrics;
  // For all fleet queries together.
  uint64_t sql_memory_bytes = uint64_t{2} << 30;
  DebugPlaces debug_places;
  // False in a command that asks one question.
  bool is_server = false;
  // Set for a server with a store. A command that only opens its directory for a while must not apply limits of its
  // own.
  std::optional<RetentionOptions> retention;
  // For the calls to other workers.
  HttpCredentials credentials;
  OpenSessionLimit open_sessions;
  // For each token and device; 0 is no limit.
  int64_t ingest_bytes_per_second = 0;
  // Of the tokens that its callers may have, for a worker to prove that it knows them.
  std::function<std::vector<std::string>()> token_digests = [] { return std::vector<std::string>(); };
};

// Wires a log, a worker, a store and a query service to the routes.
class Service {
 public:
  static absl::StatusOr<std::unique_ptr<Service>> Start(ServiceSpec spec);

  ~Service();

  // For a clean stop, once no request can come any more. Fails if only the disk has something afterwards.
  absl::Status LeaveAllToTheBucket();

  Router& router() { return router_; }
  // For producers. Null if there is none.
  std::shared_ptr<LogWriter> log() const { return producers_log_; }

  // Returns once the worker, if there is one, has decoded the whole embedded log.
  absl::Status CatchUp() const;

  // Lets other commands on its directory find this process.
  absl::Status AnnounceLocally(const std::string& url);

 private:
  explicit Service(ServiceSpec spec) : spec_(std::move(spec)) {}

  absl::Status OpenLog();
  absl::Status StartWorker();
  // In service_bucket.cc.
  bool uploads() const { return store_ && !spec_.store.bucket_url.empty(); }
  void MakeArchiver();
  void StartArchiver();
  std::vector<pb::WorkerStatus> AskPeers();
  std::set<Partition> PartitionsToAwait();
  SharedHistory ShareHistory();
  std::function<absl::Status()> WaitForHistory();
  BucketHealth DescribeBucket() const;
  pb::Progress ProgressOfWorker() const;
  WorkerControl ControlWorker();
  absl::StatusOr<pb::WorkerAnnouncement> MakeAnnouncement();
  absl::Status AnnounceWorker();
  absl::Status StayAnnounced();
  void AddRoutes();
  absl::StatusOr<Nodes> FindNodes();
  absl::StatusOr<EndOffsets> ReadEndOffsets();
  absl::StatusOr<std::vector<Partition>> ReceivedBefore(const EndOffsets& records, Nanos time);
  WorkerHealth DescribeWorker();
  absl::Status Backup(const std::function<absl::Status(std::string_view)>& sink);

  ServiceSpec spec_;
  EnginePool engines_{spec_.sql_memory_bytes, /*keeps_spare=*/spec_.is_server};
  DiskSpace disk_;
  IngestRates rates_{spec_.ingest_bytes_per_second};
  std::shared_ptr<Log> log_;
  // The same, if it is of that kind.
  EmbeddedLog* embedded_log_ = nullptr;
  std::shared_ptr<LogWriter> producers_log_;
  std::unique_ptr<KafkaCluster> kafka_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<SqlEngine> sql_;
  pb::WorkerAnnouncement identity_;
  // Keeps the worker from announcing itself after a drain has withdrawn it.
  std::mutex announcing_mutex_;
  std::optional<FatalRecords> fatal_records_;
  // The worker wakes it, and its thread, which ends first, calls the worker.
  std::unique_ptr<Archiver> archiver_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Janitor> janitor_;
  std::unique_ptr<Summariser> summariser_;
  std::shared_ptr<Node> node_;
  Cluster cluster_;
  std::optional<GoneWorkers> gone_workers_;
  std::unique_ptr<QueryService> queries_;
  DebugFiles debug_files_{spec_.debug_places};
  std::optional<PushedSessions> pushed_;
  Router router_;
};

}  // namespace fleetprof
