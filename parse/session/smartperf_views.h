#pragma once

#include "store/schema/table.h"

namespace fleetprof {

// Adds SmartPerf's constant tables, and an empty view for each of its tables that no plugin of ours fills.
void DeclareSmartPerfViews(Schema& schema);

}  // namespace fleetprof
