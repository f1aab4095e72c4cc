#pragma once

#include <string_view>
#include <vector>

#include "parse/plugins/plugin.h"

namespace fleetprof {

const std::vector<Plugin>& Plugins();

// Null if no plugin decodes envelopes of that name.
const Plugin* FindPlugin(std::string_view name);

}  // namespace fleetprof
