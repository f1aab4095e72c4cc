#pragma once

#include "ingest/agent/host/plugin.h"

namespace fleetprof::agent {

// A plugin behind the C ABI. The library is loaded by Start, and stays loaded, since a thread may be stuck in it.
std::unique_ptr<Plugin> MakeSharedObjectPlugin(std::string path);

}  // namespace fleetprof::agent
