#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "base/time.h"
#include "proto/foreign/perfetto.pb.h"

namespace fleetprof {

// Turns the times of a Perfetto trace into boot time. A clock that no snapshot ties to that keeps its own times.
class ClockOffsets {
 public:
  void Add(uint32_t sequence, const perfetto::Clocks& snapshot) {
    if (readings_ > kMaxReadings) return;
    std::optional<Nanos> boot;
    for (const perfetto::Clocks::Reading& reading : snapshot.readings()) {
      // Any clock that all sequences share says when it is; best the one that we want.
      const bool is_shared = !IsOwn(reading.id()) && (!boot || clocks_.contains({0, reading.id()}));
      if (is_shared) boot = Convert(clocks_[{0, reading.id()}], NanosOf(reading));
      if (reading.id() != perfetto::Clocks::BOOTTIME) continue;
      boot = NanosOf(reading);
      break;
    }
    for (const perfetto::Clocks::Reading& reading : snapshot.readings()) {
      Clock& clock = clocks_[KeyOf(sequence, reading.id())];
      clock.unit = std::max<int64_t>(reading.unit_ns(), 1);
      clock.last = reading.is_incremental() ? std::optional(NanosOf(reading)) : std::nullopt;
      // A sequence's own clock only goes forward, so its newest snapshot is all that counts.
      if (IsOwn(reading.id())) readings_ -= std::exchange(clock.offsets, {}).size();
      readings_ +=
          clock.offsets.emplace(NanosOf(reading), WrappingSub(boot.value_or(NanosOf(reading)), NanosOf(reading))).second
              ? 1
              : 0;
    }
  }

  // Once for each packet, since an incremental clock moves on. Nothing for a sequence's own clock without a snapshot.
  std::optional<Nanos> ToBoot(uint32_t sequence, uint32_t id, int64_t time) {
    const auto found = clocks_.find(KeyOf(sequence, id));
    if (found == clocks_.end()) return IsOwn(id) ? std::nullopt : std::optional(time);
    Clock& clock = found->second;
    time = WrappingMul(time, clock.unit);
    if (clock.last) clock.last = time = WrappingAdd(*clock.last, time);
    return Convert(clock, time);
  }

 private:
  static constexpr size_t kMaxReadings = 500'000;
  struct Clock {
    int64_t unit = 1;
    // Of an incremental one.
    std::optional<Nanos> last;
    // By its reading at each snapshot.
    std::map<Nanos, Nanos> offsets;
  };

  static bool IsOwn(uint32_t id) { return id >= perfetto::Clocks::FIRST_OWN && id <= perfetto::Clocks::LAST_OWN; }
  static std::pair<uint32_t, uint32_t> KeyOf(uint32_t sequence, uint32_t id) { return {IsOwn(id) ? sequence : 0, id}; }
  static Nanos NanosOf(const perfetto::Clocks::Reading& reading) {
    return WrappingMul(reading.time(), std::max<int64_t>(reading.unit_ns(), 1));
  }
  static Nanos Convert(const Clock& clock, Nanos time) {
    if (clock.offsets.empty()) return time;
    const auto after = clock.offsets.upper_bound(time);
    return WrappingAdd(time, (after == clock.offsets.begin() ? after : std::prev(after))->second);
  }

  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Clock> clocks_;
  size_t readings_ = 0;
};

}  // namespace fleetprof
