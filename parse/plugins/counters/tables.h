// What SmartPerf's SDK and ours both fill.
#pragma once

#include "store/schema/table.h"

namespace fleetprof::counters {

const Table& CounterTable();
const Table& SliceObjectTable();
const Table& SliceDataTable();

Schema Tables();

}  // namespace fleetprof::counters
