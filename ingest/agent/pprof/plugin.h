#pragma once

#include "ingest/agent/host/plugin.h"
#include "ingest/agent/host/settings.h"

namespace fleetprof::agent {

std::unique_ptr<Plugin> MakePprofPlugin();
absl::Status CheckPprofSettings(const SettingReader& settings);

}  // namespace fleetprof::agent
