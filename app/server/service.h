#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "app/server/data_directory.h"
#include "app/server/router.h"
#include "ingest/log/kafka/kafka_log.h"
#include "parse/worker/worker.h"
#include "query/cluster/query_service.h"

namespace fleetprof {

// Which parts of fleetprof a process runs.
struct ServiceSpec {
  // Null for no store.
  std::unique_ptr<DataDirectory> directory;
  StoreOptions store;
  // With a store, a worker reads whichever log is chosen.
  bool embedded_log = false;
  std::optional<KafkaOptions> kafka;
  WorkerOptions worker;
  // Whether queries cover all workers of the Kafka cluster, and not only the local store.
  bool queries_cluster = false;
};

// Wires a log, a worker, a store and a query service to the routes.
class Service {
 public:
  static absl::StatusOr<std::unique_ptr<Service>> Start(ServiceSpec spec);

  Router& router() { return router_; }
  // Null if there is none.
  std::shared_ptr<LogWriter> log() const { return log_; }

  // Returns once the worker, if there is one, has decoded the whole embedded log.
  absl::Status CatchUp() const;

  // Lets other commands find this process at `local_url`, and the cluster find its worker at `advertised_url`. That
  // announcement outlives the process, so that answers can name the worker whose sessions they lack.
  absl::Status Announce(const std::string& local_url, const std::string& advertised_url);

 private:
  explicit Service(ServiceSpec spec) : spec_(std::move(spec)) {}

  absl::Status OpenLog();
  void AddRoutes();
  absl::StatusOr<Nodes> FindNodes();
  absl::StatusOr<EndOffsets> ReadEndOffsets();
  // For a while after Kafka failed to answer, that failure, so that not every request waits for a time-out.
  absl::Status RecentLogFailure();
  WorkerHealth DescribeWorker();

  ServiceSpec spec_;
  std::shared_ptr<Log> log_;
  KafkaLog* kafka_ = nullptr;
  std::unique_ptr<Store> store_;
  std::unique_ptr<SqlEngine> sql_;
  std::unique_ptr<Worker> worker_;
  std::shared_ptr<Node> node_;
  std::string worker_id_;
  std::unique_ptr<QueryService> queries_;
  Router router_;

  std::mutex mutex_;
  absl::Status log_failure_;
  Nanos next_log_attempt_ = 0;
  // The last list that Kafka gave, for while it is down.
  std::optional<std::vector<pb::WorkerAnnouncement>> known_workers_;
};

}  // namespace fleetprof
