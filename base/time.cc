#include "base/time.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <chrono>

#include "base/text.h"

namespace fleetprof {

Nanos UnixNow() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }
Nanos SteadyNow() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

Nanos BootNow() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return FromTimespec(now.tv_sec, now.tv_nsec);
}

std::string FormatTime(Nanos unix_ns) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixNanos(unix_ns), absl::UTCTimeZone());
}

std::string FormatSeconds(Nanos nanos) {
  const auto size = static_cast<uint64_t>(nanos < 0 ? WrappingSub(0, nanos) : nanos);
  if (size % kSecond == 0) return std::to_string(nanos / kSecond);
  std::string text = fmt::format("{}{}.{:09}", nanos < 0 ? "-" : "", size / kSecond, size % kSecond);
  text.erase(text.find_last_not_of('0') + 1);
  return text;
}

absl::StatusOr<Nanos> ParseDuration(std::string_view text) {
  std::string spelled(text);
  int64_t factor = 1;
  if (!spelled.empty() && spelled.find_first_not_of("0123456789.") == std::string::npos) {
    spelled += 's';
  } else if (text.ends_with('d') && spelled.find_first_not_of("0123456789.") == spelled.size() - 1) {
    spelled.back() = 'h';  // Abseil knows no days.
    factor = 24;
  }
  absl::Duration duration;
  if (!absl::ParseDuration(spelled, &duration) || duration < absl::ZeroDuration()) {
    return Error(Code::kInvalidArgument, "'{}' is no duration; write it as 30s, 5m, 1h or 7d", text);
  }
  if (duration * factor >= absl::Nanoseconds(std::numeric_limits<Nanos>::max())) {
    return Error(Code::kInvalidArgument, "the duration '{}' is too long", text);
  }
  return absl::ToInt64Nanoseconds(duration * factor);
}

absl::StatusOr<Nanos> ParseTime(std::string_view text, Nanos now) {
  if (text == "now") return now;
  if (text.starts_with('-')) {
    if (const auto ago = ParseDuration(text.substr(1)); ago.ok()) return now - *ago;
  } else if (!text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos) {
    if (const auto seconds = ParseDuration(text); seconds.ok()) return *seconds;
  } else if (absl::Time time; absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr)) {
    return absl::ToUnixNanos(time);
  }
  return Error(Code::kInvalidArgument,
               "'{}' is no time; write Unix seconds, RFC 3339 (2026-01-31T12:00:00Z), now, or a time ago (-1h)", text);
}

}  // namespace fleetprof
