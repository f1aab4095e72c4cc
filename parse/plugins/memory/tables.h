#pragma once

#include "store/schema/table.h"

namespace fleetprof::memory {

const Table& SmapsTable();
const Table& AshmemTable();
const Table& DmaTable();
const Table& ProcessGpuTable();
const Table& WindowOwnerTable();
const Table& WindowGpuTable();
const Table& ImageTable();
const Table& RenderCpuTable();
const Table& ProfileTable();

}  // namespace fleetprof::memory
