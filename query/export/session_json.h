// Metadata as the API shows it. Each writes members into an object that the caller has opened.
#pragma once

#include "proto/support/json_writer.h"
#include "query/cluster/planner.h"

namespace fleetprof {

void WriteLabels(const Labels& labels, JsonWriter& json);
// Its parts are added up.
void WriteSession(const PlannedSession& session, JsonWriter& json);
void WriteDevice(const pb::DeviceInfo& device, JsonWriter& json);

}  // namespace fleetprof
