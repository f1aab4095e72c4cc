#include "app/cli/run_server.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"
#include "app/server/http_server.h"
#include "ingest/machine/names.h"

namespace fleetprof {
namespace {

std::string AdvertisedUrl(const Arguments& arguments, const HttpServer& server) {
  if (arguments.Has("advertise")) return BaseUrl(arguments.Text("advertise"));
  std::array<char, 256> host{};
  if (!server.is_wildcard() || gethostname(host.data(), host.size() - 1) != 0) return server.url();
  return fmt::format("http://{}:{}", host.data(), server.port());
}

// Each connection takes a descriptor, and the usual soft limit is 1,024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Leaving a Kafka group can take minutes while Kafka is down, and a query may run for one. Ending at any moment is
// safe, so an orderly stop gets only this long.
void ExitAfterGrace() {
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::seconds(10));
    LogWarning("not waiting any longer for Kafka or for running requests");
    std::_Exit(0);
  }).detach();
}

}  // namespace

Flags WorkerFlags() {
  return Join({{{"replica", "NAME", "Workers of one replica share the partitions; each replica holds a whole copy.",
                 KafkaOptions().replica},
                {"advertise", "URL", "Where the query service reaches this worker, if not at --listen."},
                {"seal-after", "TIME", "Ends a session that has been silent for this long.",
                 fmt::format("{}m", SealPolicy().silence / kMinute)}},
               DecodeFlags()});
}

Flags MetricsFlags() {
  const MetricsOptions defaults;
  return {{"gauge-lifetime", "TIME", "A device's gauges expire this long after their sample.",
           fmt::format("{}s", defaults.gauge_lifetime / kSecond)},
          {"max-series", "N", "The most series of processes in a scrape; the smaller ones are summed as other.",
           std::to_string(defaults.max_series)},
          {"export-counter", "NAME", "Shows this application counter in /metrics, with * and ?; may be repeated.", "",
           Flag::Kind::kRepeated}};
}

absl::StatusOr<MetricsOptions> ReadMetricsOptions(const Arguments& arguments) {
  MetricsOptions options{.counters = arguments.All("export-counter")};
  FP_ASSIGN_OR_RETURN(options.gauge_lifetime, arguments.Duration("gauge-lifetime"));
  if (options.gauge_lifetime < kSecond || options.gauge_lifetime > 1440 * kMinute)
    return UsageError("--gauge-lifetime is from 1s to 24h");
  FP_ASSIGN_OR_RETURN(options.max_series, arguments.Int("max-series", 0, 10'000'000));
  return options;
}

absl::StatusOr<ServiceSpec> ReadWorkerSpec(const Arguments& arguments) {
  ServiceSpec spec;
  FP_ASSIGN_OR_RETURN(spec.store, ReadStoreOptions(arguments));
  FP_ASSIGN_OR_RETURN(spec.worker.threads, ReadThreads(arguments));
  FP_ASSIGN_OR_RETURN(spec.worker.seals.silence, arguments.Duration("seal-after"));
  FP_ASSIGN_OR_RETURN(const std::string path, arguments.Required("data"));
  FP_ASSIGN_OR_RETURN(DataDirectory::Claim claim, DataDirectory::Acquire(path, /*create=*/true));
  if (const auto* held = std::get_if<DataDirectory::HeldByServer>(&claim)) {
    return Error(Code::kFailedPrecondition, "{} is in use by the server at {}", path, held->url);
  }
  spec.directory = std::get<0>(std::move(claim));
  return spec;
}

absl::StatusOr<Exit> RunServer(const Arguments& arguments, ServiceSpec spec,
                               std::optional<agent::AgentOptions> own_agent) {
  StopSignals signals;
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseDescriptorLimit();
  // Requests go round many threads, and with glibc's eight heaps a core, each would keep the largest answer's memory.
  mallopt(M_ARENA_MAX, static_cast<int>(std::max(2U, std::thread::hardware_concurrency())));
  // Declared first, so that it outlives the server that calls it; started second, so that a taken port fails early.
  std::unique_ptr<Service> service;
  absl::StatusOr<std::unique_ptr<HttpServer>> listening = HttpServer::Listen(arguments.Text("listen"));
  if (absl::IsInvalidArgument(listening.status())) return UsageError(Within("--listen", listening.status()));
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server, std::move(listening));
  spec.advertised_url = AdvertisedUrl(arguments, *server);
  FP_ASSIGN_OR_RETURN(service, Service::Start(std::move(spec)));
  server->Serve(service->router());
  FP_RETURN_IF_ERROR(service->AnnounceLocally(server->url()));
  std::unique_ptr<agent::Agent> running_agent;
  if (own_agent) {
    own_agent->log = service->log();
    AnnounceDeviceName(own_agent->session.header.device());
    FP_ASSIGN_OR_RETURN(running_agent, agent::Agent::Start(*std::move(own_agent)));
  }
  if (!server->is_loopback())
    LogWarning("there is no access control: whoever reaches this address can read and write all data");
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("listening on {}\n", server->url())));
  signals.Wait();
  LogInfo("stopping");
  ExitAfterGrace();
  return Exit::kSuccess;
}

}  // namespace fleetprof
