#include "app/cli/access_flags.h"

#include "app/cli/shared_flags.h"
#include "app/flags/credential_flags.h"
#include "app/server/access/ingest_rates.h"
#include "app/server/access/open_sessions.h"

namespace fleetprof {

Flags AccessFlags() {
  const ServerLimits limits;
  return Join(
      {{{"tokens", "FILE", "Requires a token from this file, whose lines are: TOKEN ingest|read|admin [device=NAME]"},
        {"no-auth", "", "Without tokens, make every caller an admin, also on other machines.", "", Flag::Kind::kSwitch},
        {"private", "", "Without tokens: local users outside the server's group may only send data and scrape.", "",
         Flag::Kind::kSwitch},
        {"tls-cert", "FILE", "Serves HTTPS with this certificate and its chain, in PEM."},
        {"tls-key", "FILE", "The certificate's private key, in PEM."},
        {"allow-host", "NAME", "Without tokens: a further name to answer to, such as a proxy's; may be repeated.", "",
         Flag::Kind::kRepeated},
        SqlMemoryFlag(),
        {"debug-dir", "DIR", "Names frames from the programs and debug files below it, by build id; may be repeated.",
         "", Flag::Kind::kRepeated},
        {"debuginfod", "URL", "The same from a debuginfod server; may be repeated.", "", Flag::Kind::kRepeated},
        {"max-connections", "N", "The most clients that stay connected.", std::to_string(limits.connections)},
        {"max-open-sessions", "N", "The most sessions that one device may have open.",
         std::to_string(OpenSessionLimit().per_device)},
        {"ingest-rate-mb", "N",
         "The MiB/s that a token may send for each device, and 8 times that in all; 0 is no limit.",
         std::to_string(IngestRates::kDefaultMegabytesPerSecond)},
        {"max-in-flight-mb", "N", "Memory for the bodies of requests, and as much for replies, in MiB.",
         std::to_string(limits.in_flight_bytes >> 20)},
        {"request-timeout", "TIME",
         "How long a request may take over its headers, pause in its body, or wait for a thread.",
         fmt::format("{}s", limits.request_timeout / kSecond)}},
       CredentialFlags()});
}

absl::StatusOr<AccessOptions> ReadAccessOptions(const Arguments& arguments) {
  AccessOptions options{.allowed_hosts = arguments.All("allow-host"), .own_hosts = {arguments.Text("listen")}};
  // An empty value, as from a variable that a script forgot to set, must not turn a protection off.
  for (const auto& [flag, path] : {std::pair{"tokens", &options.tokens_file},
                                   {"tls-cert", &options.certificate_file},
                                   {"tls-key", &options.key_file}}) {
    *path = arguments.Text(flag);
    if (arguments.Has(flag) && path->empty()) return UsageError(fmt::format("--{} is empty", flag));
  }
  if (arguments.Has("tokens") && arguments.Switch("no-auth")) return UsageError("give --tokens or --no-auth, not both");
  if (arguments.Switch("private")) options.other_users = OtherUsers::kSendAndScrape;
  if (arguments.Switch("no-auth")) options.other_users = OtherUsers::kAreAdmins;
  if (arguments.Has("tls-cert") != arguments.Has("tls-key")) return UsageError("give both --tls-cert and --tls-key");
  if (arguments.Has("advertise")) options.own_hosts.push_back(arguments.Text("advertise"));
  if (arguments.Text("advertise").find('@') != std::string::npos)
    return UsageError("--advertise is shown to every reader, so it may not hold a user or password");
  return options;
}

absl::StatusOr<ServerLimits> ReadServerLimits(const Arguments& arguments) {
  ServerLimits limits;
  FP_ASSIGN_OR_RETURN(limits.connections, arguments.Int("max-connections", 1, 1'000'000));
  // The largest body must fit.
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("max-in-flight-mb", 32, 1 << 24));
  limits.in_flight_bytes = static_cast<uint64_t>(megabytes) << 20;
  FP_ASSIGN_OR_RETURN(limits.request_timeout, arguments.Duration("request-timeout"));
  if (limits.request_timeout > 60 * kMinute) return UsageError("--request-timeout may be at most 1h");
  return limits;
}

}  // namespace fleetprof
