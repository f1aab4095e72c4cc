#pragma once

#include <functional>
#include <vector>

#include "ingest/capture/ascend_files.h"
#include "proto/record_view.h"

namespace fleetprof {

// The base of the job's type numbers: `given` unless that is 0, or else what its graph lines show, or else 0. Fails if
// they show another than `given`.
absl::StatusOr<uint32_t> FindAscendTypeBase(std::vector<AscendSlice> slices, uint32_t given);

// Turns the slices of one job into segments: each stream in turn, in chunks of one size, so that the result does not
// depend on how it was sliced or packed. A slice that is missing or cut comes as damage. Fails if two files are the
// same slice, if all are empty, or with the first failure of `visit`.
absl::Status ReadAscendJob(std::vector<AscendSlice> slices, uint32_t type_base,
                           const std::function<absl::Status(const SegmentView&)>& visit);

}  // namespace fleetprof
