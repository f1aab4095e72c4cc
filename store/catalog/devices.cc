#include "store/catalog/devices.h"

#include <algorithm>

#include "proto/ids.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr Nanos kShortestPacedSpan = 3 * kSecond;
constexpr Nanos kClockTolerance = 15 * kSecond;
// Processes come and go, and a device's entry must not grow with them.
constexpr int kMaxGaugeSets = 1024;

auto Currency(const pb::GaugeSet& set) { return std::pair(set.current_ns(), set.sampled_ns()); }

}  // namespace

Nanos OnLogClock(const pb::PartInfo& part, Nanos sampled_ns) {
  const Nanos received = part.last_receipt_ns();
  const Nanos receipt_span = WrappingSub(received, part.first_receipt_ns());
  const Nanos data_span = WrappingSub(part.end_ns(), part.start_ns());
  const Nanos slack = std::min(receipt_span / 3, kClockTolerance);
  const bool was_always_paced =
      receipt_span >= kShortestPacedSpan && data_span >= receipt_span - slack && data_span - slack <= receipt_span;
  const bool is_paced_by_now = part.paced_since_ns() != 0 && received - part.paced_since_ns() >= 2 * kShortestPacedSpan;
  // A file is of the past, at whatever pace it is sent.
  const bool is_paced = !IsOfAFile(part.session()) && (was_always_paced || is_paced_by_now);
  const bool has_plausible_clock =
      part.anchor() != pb::PartInfo::RECEIPT && sampled_ns <= SaturatingAdd(received, kClockTolerance);
  const Nanos by_pace = is_paced ? SaturatingAdd(received, WrappingSub(sampled_ns, part.end_ns())) : 0;
  return std::min(std::max({by_pace, has_plausible_clock ? sampled_ns : 0, Nanos{0}}), received);
}

void NotePace(pb::PartInfo& part) {
  // Samples wait for their record for up to a second.
  constexpr Nanos kJitter = 1500 * kMillisecond;
  const Nanos offset = WrappingSub(part.last_receipt_ns(), part.end_ns());
  if (part.paced_since_ns() != 0 && TimeRange{-kJitter, kJitter}.Holds(WrappingSub(offset, part.pace_offset_ns())))
    return;
  part.set_paced_since_ns(part.last_receipt_ns());
  part.set_pace_offset_ns(offset);
}

pb::DeviceInfo DeviceWithoutGauges(const pb::PartInfo& part) {
  pb::DeviceInfo device;
  device.set_alive_ns(IsOfAFile(part.session()) ? OnLogClock(part, part.end_ns()) : part.last_receipt_ns());
  *device.mutable_session() = part.session();
  device.set_last_receipt_ns(part.last_receipt_ns());
  if (part.has_end_ns()) device.set_end_ns(part.end_ns());
  return device;
}

void MergeDevice(const pb::DeviceInfo& other, pb::DeviceInfo& device) {
  device.set_alive_ns(std::max(LastAlive(other), LastAlive(device)));
  if (other.last_receipt_ns() >= device.last_receipt_ns()) {
    *device.mutable_session() = other.session();
    device.set_last_receipt_ns(other.last_receipt_ns());
  }
  if (other.has_end_ns() && (!device.has_end_ns() || other.end_ns() > device.end_ns()))
    device.set_end_ns(other.end_ns());
  auto& sets = *device.mutable_gauge_sets();
  for (const pb::GaugeSet& set : other.gauge_sets()) {
    auto held = std::find_if(sets.begin(), sets.end(), [&](const pb::GaugeSet& candidate) {
      return candidate.track() == set.track() && candidate.application() == set.application();
    });
    if (held == sets.end() && sets.size() < kMaxGaugeSets) {
      *sets.Add() = set;
      continue;
    }
    if (held == sets.end()) {
      held = std::ranges::min_element(
          sets, {}, [](const pb::GaugeSet& each) { return std::pair(each.application().empty(), Currency(each)); });
    }
    if (Currency(set) >= Currency(*held)) *held = set;
  }
}

void DropGaugesOfEveryProcess(pb::DeviceInfo& device) {
  auto& sets = *device.mutable_gauge_sets();
  const auto is_one = [](const pb::GaugeSet& set) {
    return set.application().empty() && tracks::IsOfEveryProcess(set.track());
  };
  sets.erase(std::remove_if(sets.begin(), sets.end(), is_one), sets.end());
}

void DropGaugesBefore(Nanos time, pb::DeviceInfo& device) {
  auto& sets = *device.mutable_gauge_sets();
  const auto expired = [&](const pb::GaugeSet& set) { return set.current_ns() < time; };
  sets.erase(std::remove_if(sets.begin(), sets.end(), expired), sets.end());
}

}  // namespace fleetprof
