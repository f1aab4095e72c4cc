#include "app/cli/retention_flags.h"
#include "app/cli/run_server.h"
#include "app/flags/agent_flags.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Serve(const Arguments& arguments) {
  std::optional<agent::AgentOptions> own_agent;
  if (arguments.Switch("agent")) {
    FP_ASSIGN_OR_RETURN(own_agent, ReadAgentOptions(arguments));
  }
  FP_ASSIGN_OR_RETURN(const MetricsOptions metrics, ReadMetricsOptions(arguments));
  FP_ASSIGN_OR_RETURN(const RetentionOptions retention, ReadRetentionOptions(arguments));
  FP_ASSIGN_OR_RETURN(ServiceSpec spec, ReadWorkerSpec(arguments));
  spec.retention = retention;
  spec.metrics = metrics;
  if (own_agent) own_agent->spool = spec.directory->spool();
  if (arguments.Has("brokers")) {
    FP_ASSIGN_OR_RETURN(spec.kafka, ReadKafkaOptions(arguments));
  }
  spec.queries_cluster = spec.kafka.has_value();
  spec.embedded_log = !spec.kafka;
  return RunServer(arguments, std::move(spec), std::move(own_agent));
}

}  // namespace

Command ServeCommand() {
  return {"serve", "Run a worker and the query service in one process, on the embedded log or on Kafka.",
          Join({{{"data", "DIR", "Holds the store and the embedded log.", "data"},
                 {"listen", "ADDR", "HOST:PORT to serve on.", kDefaultAddress}},
                KafkaFlags(),
                WorkerFlags(),
                RetentionFlags(),
                LogRetentionFlags(),
                MetricsFlags(),
                {{"agent", "", "Also profile this machine, as set by the flags below.", "", Flag::Kind::kSwitch}},
                AgentFlags()}),
          Serve};
}

}  // namespace fleetprof
