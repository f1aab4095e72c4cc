// Gathers tracks from the two dozen columns that describe and hold them, so that a series takes one fetch a part.
#pragma once

#include <vector>

#include "proto/blocks.pb.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// It may have samples outside the filter's times. kResourceExhausted if it would be too large to send.
absl::StatusOr<pb::TrackExtract> ExtractTracks(PartReader& part, const pb::TrackFilter& filter);

// In order of name and unit.
absl::StatusOr<std::vector<pb::TrackName>> ListTrackNames(PartReader& part);

// A filter that takes everything.
pb::TrackFilter AllTracks();

}  // namespace fleetprof
