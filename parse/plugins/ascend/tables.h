#pragma once

#include "store/schema/table.h"

namespace fleetprof::ascend {

const Table& LineTable();
const Table& TaskTable();
const Table& OpTable();
const Table& TensorTable();
const Table& PointTable();
// One row for each operator name and each task key, changed as lines arrive. So streams may come in any order.
const Table& NameTable();
const Table& KeyTable();
const Table& TaskRunTable();
const Table& StepTable();
const Table& StepPointTable();

Schema Tables();

}  // namespace fleetprof::ascend
