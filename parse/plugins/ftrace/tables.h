#pragma once

#include "store/schema/table.h"

namespace fleetprof::ftrace {

const Table& SchedSliceTable();
const Table& ThreadStateTable();
const Table& RawTable();
const Table& IrqTable();
const Table& FenceTable();
const Table& SymbolTable();

// These, and their views.
Schema Tables();

}  // namespace fleetprof::ftrace
