#include "parse/plugins/registry.h"

#include <algorithm>

// One line for each plugin, naming the function that its folder defines.
#define FP_FOR_EACH_PLUGIN(X) \
  X(AgentPlugin)              \
  X(AppPlugin)                \
  X(AscendPlugin)             \
  X(CountersPlugin)           \
  X(CpuPlugin)                \
  X(DiskioPlugin)             \
  X(FfrtPlugin)               \
  X(FtracePlugin)             \
  X(GpuPlugin)                \
  X(GpuReportPlugin)          \
  X(HidumpPlugin)             \
  X(HilogPlugin)              \
  X(HisyseventPlugin)         \
  X(MemoryPlugin)             \
  X(NativehookPlugin)         \
  X(NetworkPlugin)            \
  X(ProcessListPlugin)        \
  X(ProcessPlugin)            \
  X(ProfilePlugin)            \
  X(TimelinePlugin)           \
  X(XpowerPlugin)

#define FP_DECLARE_PLUGIN(Make) Plugin Make();
#define FP_MAKE_PLUGIN(Make) Make(),

namespace fleetprof {

FP_FOR_EACH_PLUGIN(FP_DECLARE_PLUGIN)

const std::vector<Plugin>& Plugins() {
  static const std::vector<Plugin> plugins = {FP_FOR_EACH_PLUGIN(FP_MAKE_PLUGIN)};
  return plugins;
}

const Plugin* FindPlugin(std::string_view name) {
  for (const Plugin& plugin : Plugins()) {
    if (std::find(plugin.names.begin(), plugin.names.end(), name) != plugin.names.end()) return &plugin;
  }
  return nullptr;
}

}  // namespace fleetprof
