// The tables that the store itself reads, to turn ids into text and tracks into labelled series.
#pragma once

#include "store/schema/table.h"

namespace fleetprof {

// Under this name SQL shows the samples of all tracks.
inline constexpr char kTrackSampleTable[] = "track_sample";

const Table& DictionaryTable();
const Table& ProcessTable();
const Table& TrackTable();
const Table& TrackLabelTable();

// The four above, for a plugin registry to add to.
Schema CoreSchema();

}  // namespace fleetprof
