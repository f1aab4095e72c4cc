#include "app/cli/run_server.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Serve(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(ServiceSpec spec, ReadWorkerSpec(arguments));
  if (arguments.Has("brokers")) {
    FP_ASSIGN_OR_RETURN(spec.kafka, ReadKafkaOptions(arguments));
  }
  spec.queries_cluster = spec.kafka.has_value();
  spec.embedded_log = !spec.kafka;
  return RunServer(arguments, std::move(spec));
}

}  // namespace

Command ServeCommand() {
  return {"serve", "Run a worker and the query service in one process, on the embedded log or on Kafka.",
          Join({{{"data", "DIR", "Holds the store and the embedded log.", "data"},
                 {"listen", "ADDR", "HOST:PORT to serve on.", kDefaultAddress}},
                KafkaFlags(),
                WorkerFlags()}),
          Serve};
}

}  // namespace fleetprof
