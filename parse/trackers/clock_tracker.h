#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "parse/trackers/stats.h"
#include "proto/envelope.h"
#include "store/write/part_writer.h"

namespace fleetprof {

// Numbered as in payloads and in the table clock_snapshot.
enum class Clock : uint8_t { kUnknown, kBoot, kReal, kRealCoarse, kMonotonic, kMonotonicCoarse, kMonotonicRaw };
inline constexpr size_t kClockCount = 7;

Clock ClockOfPayload(int64_t number);
Clock ClockOf(const Envelope& envelope);

// Converts a session's times to boot time, ties them to Unix time, and keeps their range.
class ClockTracker {
 public:
  // Indexed by Clock; 0 for one that was not read.
  using Snapshot = std::array<Nanos, kClockCount>;

  // Takes the snapshot in the session's header.
  ClockTracker(PartWriter& part, Stats& stats);

  static void Declare(Schema& schema);

  // Only the first with a boot time counts. Until then, times pass through unchanged.
  void AddSnapshot(const Snapshot& snapshot);
  // Whether it has another wall time for the boot than the snapshot in use, as that of a later capture may.
  bool IsOfOtherBoot(const Snapshot& snapshot) const;
  // From now on, times are converted by this one, to where the first snapshot has their wall time.
  void SwitchSnapshot(const Snapshot& snapshot);
  static Snapshot SnapshotOf(const pb::ClockSnapshot& clocks);

  // Whether a time from a payload may be stamped. One that may not is counted, and its sample must be left out.
  bool Admits(Nanos time) {
    if (IsPossibleTime(time)) [[likely]] {
      return true;
    }
    stats_.Lose(losses::kInvalidSamples);
    return false;
  }
  // Ties a session that has no snapshot to Unix time. No row changes.
  void NoteWallTime(Nanos ts, Nanos unix_ns);

  // For a time that becomes a row's ts: converts it, and widens the session's range and trace_range.
  Nanos Stamp(Clock clock, Nanos time) {
    const Nanos ts = StampAside(clock, time);
    traced_.Add(ts);
    return ts;
  }
  Nanos Stamp(const Envelope& envelope) { return Stamp(ClockOf(envelope), envelope.time); }
  // The same for memory samples and for events without a table, which count towards trace_range only if nothing else
  // does.
  Nanos StampAside(Clock clock, Nanos time) {
    if (!any_stamp_) [[unlikely]] {
      AnchorOn(clock, time);
    }
    const Nanos ts = ToBoot(clock, time);
    all_.Add(ts);
    return ts;
  }
  Nanos ToBoot(Clock clock, Nanos time) const { return WrappingAdd(time, offsets_[static_cast<size_t>(clock)]); }

  // trace_range, unless no time was seen.
  std::optional<TimeRange> range() const;
  void Publish();

 private:
  struct Extent {
    Nanos first = std::numeric_limits<Nanos>::max();
    Nanos last = std::numeric_limits<Nanos>::min();

    void Add(Nanos ts) {
      first = std::min(first, ts);
      last = std::max(last, ts);
    }
    bool empty() const { return first > last; }
  };

  void AnchorOn(Clock clock, Nanos time);

  // Returns false if it has no boot time, or a reading that no clock gives.
  bool Adopt(const Snapshot& snapshot, Nanos shift);

  PartWriter& part_;
  Stats& stats_;
  Snapshot offsets_{};
  bool has_snapshot_ = false;
  bool any_stamp_ = false;
  Extent all_;
  Extent traced_;
};

}  // namespace fleetprof
