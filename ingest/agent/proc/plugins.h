// The plugins that read /proc, one file each.
#pragma once

#include "ingest/agent/host/plugin.h"

namespace fleetprof::agent {

std::unique_ptr<Plugin> MakeCpuPlugin();
std::unique_ptr<Plugin> MakeProcessPlugin();
std::unique_ptr<Plugin> MakeMemoryPlugin();
std::unique_ptr<Plugin> MakeDiskioPlugin();
std::unique_ptr<Plugin> MakeNetworkPlugin();

}  // namespace fleetprof::agent
