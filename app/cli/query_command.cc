#include "app/cli/bucket_flags.h"
#include "app/cli/run_server.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> RunQueryService(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(KafkaOptions kafka, ReadKafkaOptions(arguments));
  FP_ASSIGN_OR_RETURN(MetricsOptions metrics, ReadMetricsOptions(arguments));
  ServiceSpec spec{.kafka = std::move(kafka), .queries_cluster = true, .metrics = std::move(metrics)};
  FP_RETURN_IF_ERROR(ReadBucketFlags(arguments, spec));
  return RunServer(arguments, std::move(spec));
}

}  // namespace

Command QueryCommand() {
  return {"query", "Run the query service of a Kafka cluster. It keeps no state, and finds the workers by itself.",
          Join({{{"listen", "ADDR", "HOST:PORT to serve on.", kDefaultAddress}},
                AccessFlags(),
                KafkaFlags(),
                BucketFlags(/*has_store=*/false),
                MetricsFlags()}),
          RunQueryService};
}

}  // namespace fleetprof
