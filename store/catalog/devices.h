#pragma once

#include "proto/catalog.pb.h"
#include "proto/time.h"

namespace fleetprof {

// A gauge is current for this long after the log received its session's latest record.
inline constexpr Nanos kGaugeLifetime = 5 * kMinute;

// Merges two views of one device, from two parts or two workers. Of two sets of gauges the later sample wins, so that
// a backlog does not hide live data; but not if it had expired when the other came, so that one session with a clock
// in the future does not hide all that follow.
void MergeDevice(const pb::DeviceInfo& other, pb::DeviceInfo& device);

void DropExpiredGauges(Nanos now, pb::DeviceInfo& device);

}  // namespace fleetprof
