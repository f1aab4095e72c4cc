#include "ingest/sdk/open_sink.h"

#include <cerrno>
#include <cstdlib>

#include "ingest/delivery/destination.h"
#include "ingest/delivery/htrace_writer.h"
#include "ingest/delivery/spooled_sink.h"
#include "ingest/machine/local_agents.h"
#include "ingest/machine/names.h"

namespace fleetprof::sdk {
namespace {

std::string OrVariable(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

Destination DestinationOf(const Options& options) {
  Destination destination{OrVariable(options.url, "FLEETPROF_URL"), OrVariable(options.ca_file, "FLEETPROF_CA_FILE")};
  // A program that was built before this member came does not have it.
  const bool has_token_file =
      reinterpret_cast<const char*>(&options.token_file) < reinterpret_cast<const char*>(&options) + options.size;
  destination.token_file = OrVariable(has_token_file ? options.token_file : "", "FLEETPROF_TOKEN_FILE");
  if (destination.url.empty()) destination.url = kDefaultAddress;
  const std::string brokers = OrVariable(options.brokers, "FLEETPROF_BROKERS");
  if (options.url.empty() && !brokers.empty()) {
    destination.kafka = {.brokers = brokers,
                         .topic_prefix = options.topic_prefix,
                         .properties = {options.kafka.begin(), options.kafka.end()}};
  }
  return destination;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SegmentSink>> OpenSink(const Options& options) {
  if (std::ranges::count(std::array{options.url.empty(), options.brokers.empty(), options.file.empty()}, false) > 1)
    return absl::InvalidArgumentError("set only one of url, brokers and file");

  SessionOptions sessions{.max_length = options.session_length_ms * kMillisecond};
  sessions.header.set_device(OrVariable(options.device, "FLEETPROF_DEVICE"));
  sessions.header.set_id(options.name.empty() ? program_invocation_short_name : options.name);
  sessions.header.set_boot_id(BootId(""));
  for (const auto& [key, value] : options.labels) AddLabel(*sessions.header.mutable_labels(), key, value);
  if (!options.file.empty()) return HtraceWriter::Create(options.file, ReadClocks(), sessions.header);

  const Destination destination = DestinationOf(options);
  if (sessions.header.device().empty()) {
    const LocalAgent machine = FindAgentFor(NameOfDestination(destination))
                                   .value_or(LocalAgent{.device = HostName(), .machine_id = MachineId("")});
    sessions.header.set_device(machine.device);
    sessions.header.set_machine_id(machine.machine_id);
  }
  FP_ASSIGN_OR_RETURN(std::shared_ptr<LogWriter> log, OpenDestination(destination));
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Spool> spool, options.spool.empty()
                                                        ? Spool::InMemory(options.spool_bytes)
                                                        : Spool::Open(options.spool, options.spool_bytes));
  return SpooledSink::Open(std::move(sessions), std::move(spool), std::move(log));
}

}  // namespace fleetprof::sdk
