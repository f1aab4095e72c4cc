#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>

#include "base/time.h"

namespace fleetprof {

// The whole text as a finite number, or nothing.
inline std::optional<double> ParseReal(std::string_view text) {
  double real = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
  return error == std::errc() && end == text.end() && std::isfinite(real) ? std::optional(real) : std::nullopt;
}

// Rounded to a whole number. Nothing if that is negative, or 2^62 or more.
inline std::optional<int64_t> Scaled(double value, int64_t factor) {
  const double scaled = std::round(value * static_cast<double>(factor));
  return scaled >= 0 && scaled < static_cast<double>(kEndOfTime) ? std::optional(static_cast<int64_t>(scaled))
                                                                 : std::nullopt;
}

// The same for a text and a power of ten. Plain digits do not pass through a double, which could not hold them all.
inline std::optional<int64_t> ParseScaled(std::string_view text, int64_t factor) {
  const auto is_digit = [&](size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  constexpr size_t kSafeDigits = 18;
  size_t at = 0;
  int64_t value = 0;
  for (; is_digit(at) && at < kSafeDigits; ++at) value = (value * 10) + (text[at] - '0');
  const bool fits = at != 0 && !__builtin_mul_overflow(value, factor, &value) && value < kEndOfTime;
  if (fits && at < text.size() && text[at] == '.') {
    int64_t tenths = 0;
    for (int64_t place = factor; is_digit(++at); place /= 10) tenths += place * (text[at] - '0');
    value += (tenths + 5) / 10;
  }
  if (fits && at == text.size()) return value;
  const std::optional<double> real = ParseReal(text);
  return real ? Scaled(*real, factor) : std::nullopt;
}

}  // namespace fleetprof
