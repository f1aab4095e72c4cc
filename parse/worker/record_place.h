#pragma once

#include "base/time.h"
#include "proto/ids.h"

namespace fleetprof {

// Where a record stood in the log.
struct RecordPlace {
  Partition partition = kNoPartition;
  Offset offset = 0;
  Nanos receipt_ns = 0;

  auto operator<=>(const RecordPlace&) const = default;
};

}  // namespace fleetprof
