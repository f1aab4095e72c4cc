#pragma once

#include <memory>
#include <vector>

#include "store/read/part_reader.h"

namespace fleetprof {

using PartReaders = std::vector<std::unique_ptr<PartReader>>;

// The parts of one session, in order, as one part: with one row for each process, thread, track and text, and ids that
// fit. The small tables of those are merged at once, and the rest is renumbered as it is read. All its tracks are in
// one group of no kind, so it serves tables, and not series. The schema must outlive it.
absl::StatusOr<std::unique_ptr<PartReader>> JoinParts(const Schema& schema, PartReaders parts);

}  // namespace fleetprof
