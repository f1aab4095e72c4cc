#pragma once

#include "base/time.h"
#include "proto/catalog.pb.h"

namespace fleetprof {

// The time on the log's clock at which a part's sample was taken, or 0 if that cannot be told. A backlog and a wrong
// clock both make samples look old. But only a live device sends them at the pace of their times, and then its clock
// need not be trusted.
Nanos OnLogClock(const pb::PartInfo& part, Nanos sampled_ns);

// So that a device is listed even if its parts cannot be read.
// After each record of an open part, for OnLogClock.
void NotePace(pb::PartInfo& part);

inline Nanos LastAlive(const pb::DeviceInfo& device) {
  return device.has_alive_ns() ? device.alive_ns() : device.last_receipt_ns();
}

pb::DeviceInfo DeviceWithoutGauges(const pb::PartInfo& part);

// Merges two views of one device, from two parts or two workers. Of two sets of gauges the more current wins, so that
// neither a backlog nor a clock in the future hides live data.
void MergeDevice(const pb::DeviceInfo& other, pb::DeviceInfo& device);

// A device's entry stands in only until its next session has a sample.
inline constexpr size_t kProcessesKeptOfADevice = 32;
void DropGaugesOfEveryProcess(pb::DeviceInfo& device);

void DropGaugesBefore(Nanos time, pb::DeviceInfo& device);

}  // namespace fleetprof
