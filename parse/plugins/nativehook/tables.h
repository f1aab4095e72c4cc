#pragma once

#include "store/schema/table.h"

namespace fleetprof::nativehook {

const Table& HookTable();
const Table& FrameTable();
const Table& StatisticTable();
StackSource StackQueries();
const FleetRows& AllocationRows();

}  // namespace fleetprof::nativehook
