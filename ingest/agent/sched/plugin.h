#pragma once

#include "ingest/agent/gpu/board.h"
#include "ingest/agent/host/plugin.h"
#include "ingest/agent/host/settings.h"

namespace fleetprof::agent {

std::unique_ptr<Plugin> MakeSchedPlugin(std::shared_ptr<GpuBoard> gpus);
absl::Status CheckSchedSettings(const SettingReader& settings);

}  // namespace fleetprof::agent
