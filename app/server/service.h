#pragma once

#include <memory>
#include <optional>

#include "app/server/data_directory.h"
#include "app/server/router.h"
#include "parse/worker/worker.h"
#include "query/cluster/kafka_cluster.h"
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
  // Where the cluster finds this worker. That announcement outlives the process, so that answers can name the worker
  // whose sessions they lack.
  std::string advertised_url;
  MetricsOptions metrics;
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

  // Lets other commands on its directory find this process.
  absl::Status AnnounceLocally(const std::string& url);

 private:
  explicit Service(ServiceSpec spec) : spec_(std::move(spec)) {}

  absl::Status OpenLog();
  absl::Status StartWorker();
  WorkerControl ControlWorker();
  absl::Status AnnounceWorker();
  void AddRoutes();
  absl::StatusOr<Nodes> FindNodes();
  absl::StatusOr<EndOffsets> ReadEndOffsets();
  absl::StatusOr<std::vector<Partition>> ReceivedBefore(const EndOffsets& records, Nanos time);
  WorkerHealth DescribeWorker();

  ServiceSpec spec_;
  std::shared_ptr<Log> log_;
  std::unique_ptr<KafkaCluster> kafka_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<SqlEngine> sql_;
  pb::WorkerAnnouncement identity_;
  std::unique_ptr<Worker> worker_;
  std::shared_ptr<Node> node_;
  Cluster cluster_;
  std::unique_ptr<QueryService> queries_;
  Router router_;
};

}  // namespace fleetprof
