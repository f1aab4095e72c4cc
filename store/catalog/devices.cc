#include "store/catalog/devices.h"

#include <algorithm>

namespace fleetprof {
namespace {

bool Replaces(const pb::GaugeSet& candidate, const pb::GaugeSet& held) {
  if (std::abs(candidate.received_ns() - held.received_ns()) > kGaugeLifetime) {
    return candidate.received_ns() > held.received_ns();
  }
  return std::pair(candidate.sampled_ns(), candidate.received_ns()) >= std::pair(held.sampled_ns(), held.received_ns());
}

}  // namespace

void MergeDevice(const pb::DeviceInfo& other, pb::DeviceInfo& device) {
  if (other.last_receipt_ns() >= device.last_receipt_ns()) {
    *device.mutable_session() = other.session();
    device.set_last_receipt_ns(other.last_receipt_ns());
  }
  auto& sets = *device.mutable_gauge_sets();
  for (const pb::GaugeSet& set : other.gauge_sets()) {
    const auto held =
        std::find_if(sets.begin(), sets.end(), [&](const pb::GaugeSet& s) { return s.track() == set.track(); });
    if (held == sets.end()) {
      *sets.Add() = set;
    } else if (Replaces(set, *held)) {
      *held = set;
    }
  }
}

void DropExpiredGauges(Nanos now, pb::DeviceInfo& device) {
  auto& sets = *device.mutable_gauge_sets();
  const auto expired = [&](const pb::GaugeSet& set) { return set.received_ns() < now - kGaugeLifetime; };
  sets.erase(std::remove_if(sets.begin(), sets.end(), expired), sets.end());
}

}  // namespace fleetprof
