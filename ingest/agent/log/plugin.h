#pragma once

#include "ingest/agent/host/plugin.h"
#include "ingest/agent/host/settings.h"

namespace fleetprof::agent {

std::unique_ptr<Plugin> MakeLogPlugin();
absl::Status CheckLogSettings(const SettingReader& settings);

}  // namespace fleetprof::agent
