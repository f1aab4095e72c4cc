#pragma once

#include "store/schema/table.h"

namespace fleetprof::profile {

const Table& SampleTable();
const Table& ValueTable();
const Table& CallchainTable();
const Table& FilesTable();
const Table& PerfThreadTable();
const Table& ReportTable();

Schema Tables();

}  // namespace fleetprof::profile
