#include "app/cli/run_server.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "app/cli/bucket_flags.h"
#include "app/flags/credential_flags.h"
#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"
#include "app/server/access/access.h"
#include "app/server/routes.h"
#include "app/server/transport/http_server.h"
#include "ingest/delivery/destination.h"

namespace fleetprof {
namespace {

std::string AdvertisedUrl(const Arguments& arguments, const HttpServer& server, const std::string& scheme) {
  if (const std::string given = arguments.Text("advertise"); !given.empty())
    return BaseUrl(given.find("://") == std::string::npos ? scheme + given : given);
  std::array<char, 256> host{};
  if (!server.is_wildcard() || gethostname(host.data(), host.size() - 1) != 0) return scheme + server.address();
  return fmt::format("{}{}:{}", scheme, host.data(), server.port());
}

// Each connection takes a descriptor, and the usual soft limit is 1,024. Clients must leave the store its share.
void FitDescriptorLimit(ServerLimits& limits) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const size_t most = limit.rlim_max / 3 * 2;
  if (limits.connections <= most) return;
  limits.connections = most;
  LogWarning(fmt::format("taking only {} connections, since ulimit -n is {}", most, limit.rlim_max));
}

// Refuses an address that others can reach unless there are tokens, and warns of what is left open.
absl::Status CheckExposure(const Arguments& arguments, const AccessOptions& options) {
  if (options.tokens_file.empty() && !arguments.Switch("no-auth")) {
    return UsageError(fmt::format(
        "other machines can reach {}, so give --tokens FILE; or --no-auth to let all of them read, write and delete",
        arguments.Text("listen")));
  }
  if (options.tokens_file.empty()) {
    LogWarning("there is no access control: whoever reaches this address can read, write and delete all data");
  } else if (options.certificate_file.empty()) {
    LogWarning("without --tls-cert and --tls-key, tokens cross the network in the clear");
  }
  return absl::OkStatus();
}

// Null if there is.
absl::StatusOr<std::unique_ptr<agent::Agent>> StartUnlessThereIsOne(agent::AgentOptions options) {
  absl::StatusOr<std::unique_ptr<agent::Agent>> started = agent::Agent::Start(std::move(options));
  if (!absl::IsAlreadyExists(started.status())) return started;
  LogWarning("--agent has no effect: " + MessageOf(started.status()));
  return nullptr;
}

// Leaving a Kafka group can take minutes while Kafka is down, and a query may run for one. Ending at any moment is
// safe, so an orderly stop gets only this long.
void ExitAfterGrace(bool uploads) {
  std::thread([uploads] {
    std::this_thread::sleep_for(std::chrono::seconds(uploads ? 60 : 10));
    LogWarning(
        fmt::format("not waiting any longer for Kafka{} or for running requests", uploads ? ", the bucket" : ""));
    std::_Exit(static_cast<int>(uploads ? Exit::kPartial : Exit::kSuccess));
  }).detach();
}

}  // namespace

Flags WorkerFlags() {
  return Join({{{"replica", "NAME", "Workers of one replica share the partitions; each replica holds a whole copy.",
                 KafkaOptions().replica},
                {"advertise", "URL", "Where the query service reaches this worker, if not at --listen."},
                {"seal-after", "TIME", "Ends a session that has been silent for this long.",
                 fmt::format("{}m", SealPolicy().silence / kMinute)}},
               BucketFlags(/*has_store=*/true),
               DecodeFlags(),
               AccessFlags()});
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
  FP_RETURN_IF_ERROR(ReadBucketFlags(arguments, spec));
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
  FP_ASSIGN_OR_RETURN(AccessOptions options, ReadAccessOptions(arguments));
  FP_ASSIGN_OR_RETURN(ServerLimits limits, ReadServerLimits(arguments));
  FP_ASSIGN_OR_RETURN(spec.credentials, ReadCredentials(arguments));
  FP_ASSIGN_OR_RETURN(spec.open_sessions.per_device, arguments.Int("max-open-sessions", 1, 1'000'000));
  spec.open_sessions.silence = spec.worker.seals.silence;
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("ingest-rate-mb", 0, 1 << 20));
  spec.ingest_bytes_per_second = megabytes << 20;
  FP_ASSIGN_OR_RETURN(spec.sql_memory_bytes, ReadSqlMemory(arguments));
  FP_ASSIGN_OR_RETURN(spec.debug_places, DebugPlaces::Make(arguments.All("debug-dir"), arguments.All("debuginfod")));
  spec.is_server = true;
  const bool uploads = spec.directory && !spec.store.bucket_url.empty();
  if (spec.directory) options.directory = arguments.Text("data");
  FitDescriptorLimit(limits);
  // Declared first, so that they outlive the server; started second, so that a taken port fails early.
  std::unique_ptr<Service> service;
  std::shared_ptr<Access> access;
  absl::StatusOr<std::unique_ptr<HttpServer>> listening = HttpServer::Listen(arguments.Text("listen"));
  if (absl::IsInvalidArgument(listening.status())) return UsageError(Within("--listen", listening.status()));
  FP_ASSIGN_OR_RETURN(std::unique_ptr<HttpServer> server, std::move(listening));
  options.is_loopback = server->is_loopback();
  if (!options.is_loopback) FP_RETURN_IF_ERROR(CheckExposure(arguments, options));
  absl::StatusOr<std::unique_ptr<Access>> opened = Access::Open(options);
  FP_RETURN_IF_ERROR(UsageError(opened.status()));
  access = *std::move(opened);
  const std::string scheme = access->tls() == nullptr ? "http://" : "https://";
  spec.advertised_url = AdvertisedUrl(arguments, *server, scheme);
  spec.token_digests = [access] { return access->gate().DigestsOfReaders(); };
  FP_ASSIGN_OR_RETURN(service, Service::Start(std::move(spec)));
  AddAccessRoutes(service->router());
  server->Serve(service->router(), access->gate(), access->tls(), limits);
  FP_RETURN_IF_ERROR(service->AnnounceLocally(scheme + server->address()));
  std::unique_ptr<agent::Agent> running_agent;
  if (own_agent) {
    own_agent->log = service->log();
    own_agent->destination = NameOfDestination({.url = server->address()});
    FP_ASSIGN_OR_RETURN(running_agent, StartUnlessThereIsOne(*std::move(own_agent)));
  }
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("listening on {}{}\n", scheme, server->address())));
  signals.Wait();
  LogInfo("stopping");
  ExitAfterGrace(uploads);
  running_agent.reset();
  server.reset();
  const absl::Status left = service->LeaveAllToTheBucket();
  if (!left.ok()) LogWarning(MessageOf(left));
  return left.ok() ? Exit::kSuccess : Exit::kPartial;
}

}  // namespace fleetprof
