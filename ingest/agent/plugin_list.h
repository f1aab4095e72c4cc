#pragma once

#include <string>
#include <vector>

#include "ingest/agent/host/plugin.h"

namespace fleetprof::agent {

struct PluginOptions {
  // The directory that holds proc and sys.
  std::string root;
  // For the plugins that have no interval of their own.
  Nanos interval = kSecond;
  // Each is PLUGIN.KEY=VALUE. A name that is not built in needs the key `library`.
  std::vector<std::string> settings;
};

// All plugins, also those that are turned off. Fails, naming it, on a setting that is unknown or cannot be right.
absl::StatusOr<std::vector<PluginSpec>> ListPlugins(const PluginOptions& options);

}  // namespace fleetprof::agent
