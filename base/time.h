// Times are int64 nanoseconds: Unix time where a name ends in _ns, a session's boot time where it is `ts`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

using Nanos = int64_t;

inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kMinute = 60 * kSecond;
inline constexpr Nanos kHour = 60 * kMinute;
inline constexpr Nanos kDay = 24 * kHour;

// Both ends are included. The default holds every time.
struct TimeRange {
  Nanos from = std::numeric_limits<Nanos>::min();
  Nanos to = std::numeric_limits<Nanos>::max();

  bool empty() const { return from > to; }
  TimeRange Within(TimeRange other) const { return {std::max(from, other.from), std::min(to, other.to)}; }
  // The least that holds both.
  TimeRange With(TimeRange other) const { return {std::min(from, other.from), std::max(to, other.to)}; }
  bool Holds(Nanos time) const { return from <= time && time <= to; }
  bool Overlaps(Nanos first, Nanos last) const { return from <= last && first <= to; }
};

// Holds nothing, and adds nothing to another.
inline constexpr TimeRange kNoTime{TimeRange().to, TimeRange().from};

// Devices send any numbers, so arithmetic on theirs wraps or saturates, and is never undefined.
constexpr int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t WrappingSub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
constexpr int64_t WrappingMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return b < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}
// No clock reads less than 0, or later than the year 2116. Within that, times can be added and subtracted.
inline constexpr Nanos kEndOfTime = Nanos{1} << 62;
constexpr bool IsPossibleTime(Nanos time) { return time >= 0 && time < kEndOfTime; }

// These two give a time that is not possible if the true one is not.
constexpr Nanos FromUnits(int64_t count, Nanos unit) {
  return count < 0 || count > kEndOfTime / unit ? -1 : count * unit;
}
constexpr Nanos FromTimespec(int64_t seconds, int64_t nanos) {
  const Nanos whole = FromUnits(seconds, kSecond);
  return whole < 0 || !IsPossibleTime(nanos) ? -1 : whole + nanos;
}

// The greatest multiple of `step` that is not after `time`.
constexpr Nanos FloorTo(Nanos time, Nanos step) {
  const Nanos rest = time % step;
  return SaturatingAdd(time, rest < 0 ? -(rest + step) : -rest);
}

Nanos UnixNow();
Nanos SteadyNow();
// Unlike the steady clock, it goes on while the machine sleeps.
Nanos BootNow();

// RFC 3339, in UTC.
std::string FormatTime(Nanos unix_ns);
// Seconds as an exact decimal: "1790000000.25".
std::string FormatSeconds(Nanos nanos);

// "90" (seconds), "0.5", "250ms", "1h30m" or "7d".
absl::StatusOr<Nanos> ParseDuration(std::string_view text);
// Unix seconds, RFC 3339, "now", or a time before now such as "-1h".
absl::StatusOr<Nanos> ParseTime(std::string_view text, Nanos now);

}  // namespace fleetprof
