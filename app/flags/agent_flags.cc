#include "app/flags/agent_flags.h"

#include "ingest/agent/plugin_list.h"
#include "ingest/machine/names.h"

namespace fleetprof {

Flags AgentFlags() {
  const agent::AgentOptions defaults;
  return {{"device", "NAME", "What to call this machine. Default: its host name"},
          {"label", "KEY=VALUE", "A label for its sessions; may be repeated.", "", Flag::Kind::kRepeated},
          {"interval", "TIME", "How often plugins are polled, unless they have their own interval.", "1s"},
          {"plugin", "PLUGIN.KEY=VALUE", "A plugin's setting, such as process.names=python*; may be repeated.", "",
           Flag::Kind::kRepeated},
          {"plugin-timeout", "TIME", "A plugin whose call takes longer counts as hung.",
           fmt::format("{}s", defaults.plugin_timeout / kSecond)},
          {"root", "DIR", "The directory that holds the proc and sys to read.", "/"},
          {"session-length", "TIME", "Starts a new session after this long.",
           fmt::format("{}m", defaults.session.max_length / kMinute)},
          {"spool-mb", "N", "The most that waits on disk for the log, in MiB.",
           std::to_string(defaults.spool_bytes >> 20)}};
}

absl::StatusOr<agent::AgentOptions> ReadAgentOptions(const Arguments& arguments) {
  agent::PluginOptions plugins{.root = arguments.Text("root"), .settings = arguments.All("plugin")};
  FP_ASSIGN_OR_RETURN(plugins.interval, arguments.Duration("interval"));
  absl::StatusOr<std::vector<agent::PluginSpec>> listed = agent::ListPlugins(plugins);
  FP_RETURN_IF_ERROR(UsageError(listed.status()));
  agent::AgentOptions options{.plugins = *std::move(listed)};
  FP_ASSIGN_OR_RETURN(options.plugin_timeout, arguments.Duration("plugin-timeout"));
  FP_ASSIGN_OR_RETURN(options.session.max_length, arguments.Duration("session-length"));
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("spool-mb", 1, 1 << 24));
  options.spool_bytes = static_cast<uint64_t>(megabytes) << 20;

  pb::SessionHeader& header = options.session.header;
  header.set_device(arguments.Has("device") ? arguments.Text("device") : HostName());
  header.set_boot_id(BootId(plugins.root));
  header.set_machine_id(MachineId(plugins.root));
  header.set_id("any");
  header.set_instance("any");
  FP_RETURN_IF_ERROR(UsageError(ParseLabels(arguments.All("label"), *header.mutable_labels())));
  FP_RETURN_IF_ERROR(UsageError(ValidateHeader(header)));
  header.set_id(header.device());
  return options;
}

}  // namespace fleetprof
