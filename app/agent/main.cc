// fleetprof-agent.
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "app/flags/agent_flags.h"
#include "app/flags/command_line.h"
#include "app/flags/credential_flags.h"
#include "app/flags/kafka_flags.h"
#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"
#include "base/http/http_client.h"
#include "base/text.h"
#include "ingest/delivery/destination.h"
#include "proto/agent_names.h"

namespace fleetprof {
namespace {

std::string DefaultSpool() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (geteuid() == 0 || (state == nullptr && home == nullptr)) return "/var/lib/fleetprof-agent";
  return (state != nullptr ? state : std::string(home) + "/.local/state") + "/fleetprof-agent";
}

absl::StatusOr<Exit> ListSources(agent::AgentOptions options) {
  std::string text;
  for (const pb::SourceState& source : agent::ProbeSources(std::move(options.plugins), options.plugin_timeout))
    text += fmt::format("{:15} {:6} {}\n", source.name(), NameOfState(source.state()), Printable(source.reason()));
  FP_RETURN_IF_ERROR(PrintResult(text));
  return Exit::kSuccess;
}

// Returns its name, for people.
absl::StatusOr<std::string> ChooseDestination(const Arguments& arguments, agent::AgentOptions& options) {
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"url", "brokers", "output"}));
  if (where == "output") {
    FP_ASSIGN_OR_RETURN(options.output, arguments.Required("output"));
    return options.output.string();
  }
  Destination destination{arguments.Text("url"), arguments.Text("ca-file"), arguments.Text("token-file")};
  if (where == "brokers") {
    FP_ASSIGN_OR_RETURN(destination.kafka, ReadKafkaOptions(arguments));
  }
  const absl::StatusOr<std::shared_ptr<LogWriter>> log = OpenDestination(destination);
  FP_RETURN_IF_ERROR(UsageError(log.status()));
  options.log = *log;
  options.destination = NameOfDestination(destination);
  options.spool = arguments.Text("spool");
  return destination.kafka ? "Kafka at " + destination.kafka->brokers
                           : ShownUrl(BaseUrl(destination.url, destination.ca_file));
}

// Starting runs megabytes of code that is never needed again, above all the libraries' for TLS. What is needed comes
// back from the page cache.
void UnmapStartingCode() {
  const auto unmap = [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
    const auto page = static_cast<uintptr_t>(getpagesize());
    for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t begin = (library->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
      const uintptr_t end = (library->dlpi_addr + segment.p_vaddr + segment.p_filesz) / page * page;
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0 || end <= begin) continue;
      madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);  // NOLINT(performance-no-int-to-ptr)
    }
    return 0;
  };
  dl_iterate_phdr(unmap, nullptr);
}

absl::StatusOr<Exit> RunAgent(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(agent::AgentOptions options, ReadAgentOptions(arguments));
  if (arguments.Switch("list-sources")) return ListSources(std::move(options));
  Nanos end = std::numeric_limits<Nanos>::max();
  if (arguments.Has("duration")) {
    FP_ASSIGN_OR_RETURN(const Nanos duration, arguments.Duration("duration"));
    end = SaturatingAdd(SteadyNow(), duration);
  }
  StopSignals signals;
  std::signal(SIGPIPE, SIG_IGN);
  FP_ASSIGN_OR_RETURN(const std::string destination, ChooseDestination(arguments, options));
  const std::string device = options.session.header.device();
  // Before any plugin is loaded, whose code may have been patched in memory.
  UnmapStartingCode();
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<agent::Agent> running, agent::Agent::Start(std::move(options)));
  LogInfo(fmt::format("profiling {} to {}", device, destination));
  while (SteadyNow() < end && !running->has_failed() && !signals.Poll(std::min(end - SteadyNow(), 2 * kSecond))) {
  }
  FP_RETURN_IF_ERROR(running->Stop());
  return Exit::kSuccess;
}

Program Describe() {
  const Flags own = {{"url", "URL", "Send to this server, by HTTP or HTTPS.", BaseUrl(kDefaultAddress)},
                     {"output", "FILE", "Record an .htrace file instead of sending."},
                     {"spool", "DIR", "Where records wait until they are acknowledged.", DefaultSpool()},
                     {"duration", "TIME", "Stop after this long."},
                     {"list-sources", "", "Show each source, and why it is on or off.", "", Flag::Kind::kSwitch}};
  return {"fleetprof-agent",
          "Profiles this machine, and sends the data to a fleetprof server or to Kafka.",
          {{"agent", "", Join({own, CredentialFlags(), KafkaFlags(), AgentFlags()}), RunAgent}}};
}

}  // namespace
}  // namespace fleetprof

int main(int argc, char** argv) {
  // Its threads mostly sleep, and a heap for each would only hold on to more memory.
  mallopt(M_ARENA_MAX, 1);
  const int code = fleetprof::RunProgram(argc, argv, fleetprof::Describe);
  // A thread may be stuck in a driver or the network, and must not see static objects destroyed.
  std::fflush(nullptr);
  std::_Exit(code);
}
