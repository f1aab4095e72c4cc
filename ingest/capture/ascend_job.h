#pragma once

#include <functional>
#include <vector>

#include "ingest/capture/ascend_files.h"
#include "proto/record_view.h"

namespace fleetprof {

// Turns the slices of one job into segments: each stream in turn, in chunks of one size, so that the result does not
// depend on how it was sliced or packed. A slice that is missing or cut comes as damage. Fails if two files are the
// same slice, if all are empty, or with the first failure of `visit`.
absl::Status ReadAscendJob(std::vector<AscendSlice> slices, uint32_t type_base,
                           const std::function<absl::Status(const SegmentView&)>& visit);

}  // namespace fleetprof
