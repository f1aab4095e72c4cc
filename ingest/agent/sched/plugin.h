#pragma once

#include "ingest/agent/host/plugin.h"
#include "ingest/agent/host/settings.h"

namespace fleetprof::agent {

std::unique_ptr<Plugin> MakeSchedPlugin();
absl::Status CheckSchedSettings(const SettingReader& settings);

}  // namespace fleetprof::agent
