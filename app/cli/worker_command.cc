#include "app/cli/retention_flags.h"
#include "app/cli/run_server.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> RunWorker(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(KafkaOptions kafka, ReadKafkaOptions(arguments));
  FP_ASSIGN_OR_RETURN(const RetentionOptions retention, ReadRetentionOptions(arguments));
  FP_ASSIGN_OR_RETURN(ServiceSpec spec, ReadWorkerSpec(arguments));
  spec.retention = retention;
  spec.kafka = std::move(kafka);
  return RunServer(arguments, std::move(spec));
}

}  // namespace

Command WorkerCommand() {
  return {"worker", "Decode a share of the Kafka topic into a store, and answer the query service from it.",
          Join({{{"data", "DIR", "Holds the store."}, {"listen", "ADDR", "HOST:PORT to serve on.", "127.0.0.1:9471"}},
                KafkaFlags(),
                WorkerFlags(),
                RetentionFlags()}),
          RunWorker};
}

}  // namespace fleetprof
