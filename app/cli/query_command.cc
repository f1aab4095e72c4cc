#include "app/cli/run_server.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> RunQueryService(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(KafkaOptions kafka, ReadKafkaOptions(arguments));
  FP_ASSIGN_OR_RETURN(MetricsOptions metrics, ReadMetricsOptions(arguments));
  return RunServer(arguments, {.kafka = std::move(kafka), .queries_cluster = true, .metrics = std::move(metrics)});
}

}  // namespace

Command QueryCommand() {
  return {"query", "Run the query service of a Kafka cluster. It keeps no state, and finds the workers by itself.",
          Join({{{"listen", "ADDR", "HOST:PORT to serve on.", kDefaultAddress}},
                AccessFlags(),
                KafkaFlags(),
                MetricsFlags()}),
          RunQueryService};
}

}  // namespace fleetprof
