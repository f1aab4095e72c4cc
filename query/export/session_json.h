// Metadata as the API shows it. Each writes members into an object that the caller has opened.
#pragma once

#include "base/json_writer.h"
#include "query/query_service.h"

namespace fleetprof {

void WriteLabels(const Labels& labels, JsonWriter& json);
// Its parts are added up.
void WriteSession(const PlannedSession& session, JsonWriter& json);
void WriteDevice(const Fleet& fleet, const pb::DeviceInfo& device, JsonWriter& json);

// An object.
void WriteDamage(const pb::Damage& damage, JsonWriter& json);

}  // namespace fleetprof
