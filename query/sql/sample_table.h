#pragma once

#include "query/sql/virtual_table.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// track_sample(track_id, ts, dur, value), with the hidden column `family`: the samples of all tracks, track by track.
// `part` is null while the schema is being created.
std::unique_ptr<VirtualTable> MakeSampleTable(PartReader* part, std::optional<TimeRange> range);

}  // namespace fleetprof
