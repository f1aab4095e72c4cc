// The GPU plugins, one file each. All but the last meet at the board.
#pragma once

#include "ingest/agent/gpu/board.h"
#include "ingest/agent/host/plugin.h"

namespace fleetprof::agent {

using SharedBoard = std::shared_ptr<GpuBoard>;

// Write.
std::unique_ptr<Plugin> MakeGpuPlugin(SharedBoard board);
std::unique_ptr<Plugin> MakeGpuLoadPlugin(SharedBoard board);

// Read.
std::unique_ptr<Plugin> MakeNvmlSource(SharedBoard board);
std::unique_ptr<Plugin> MakeDrmSource(SharedBoard board);
std::unique_ptr<Plugin> MakeAmdgpuSource(SharedBoard board);
std::unique_ptr<Plugin> MakeDevfreqSource(SharedBoard board);
std::unique_ptr<Plugin> MakeKgslSource(SharedBoard board);
std::unique_ptr<Plugin> MakeJetsonSource(SharedBoard board);

std::unique_ptr<Plugin> MakeRenderServicePlugin();

}  // namespace fleetprof::agent
