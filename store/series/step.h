#pragma once

#include <cstdint>

#include "base/time.h"
#include "store/read/track_reader.h"

namespace fleetprof {

// One step for all time.
inline constexpr Nanos kWholeRange = std::numeric_limits<Nanos>::max();

inline Nanos StepStart(Nanos time, Nanos step) { return step == kWholeRange ? 0 : FloorTo(time, step); }

inline double Difference(int64_t later, int64_t earlier, bool is_real) {
  int64_t exact = 0;
  const bool is_exact = !is_real && !__builtin_sub_overflow(later, earlier, &exact);
  return is_exact ? static_cast<double>(exact) : ToDouble(later, is_real) - ToDouble(earlier, is_real);
}

// How far a total has risen, if a fall means that it began again at 0.
inline double Increase(int64_t later, int64_t earlier, bool is_real) {
  const double change = Difference(later, earlier, is_real);
  return change >= 0 ? change : ToDouble(later, is_real);
}

// What is needed of a series' samples in a stretch of time, to aggregate them and to merge them with others. Values are
// as a track's.
struct Step {
  Nanos start = 0;
  // 0 for a value that only held from an earlier step, at the peak.
  uint64_t count = 0;
  Nanos first_time = 0;
  Nanos last_time = 0;
  // The last value is known to have held up to then.
  Nanos held_until = 0;
  int64_t first = 0;
  int64_t last = 0;
  int64_t min = 0;
  int64_t max = 0;
  double sum = 0;
  // From the first sample to the last. Wrong if steps that interleave were merged.
  double increase = 0;
  // The first instant at which the total of the device's series of this name was greatest, that total, and what this
  // series had of it.
  Nanos peak_time = 0;
  double peak_total = 0;
  int64_t at_peak = 0;

  // For later samples of one value. Until its peak is set, the series is its own total.
  void Append(int64_t value, uint64_t samples, Nanos from, Nanos to, bool is_real) {
    if (count == 0) {
      first = last = min = max = value;
      first_time = peak_time = from;
    }
    if (IsLess(value, min, is_real)) min = value;
    if (IsLess(max, value, is_real)) {
      max = value;
      peak_time = from;
    }
    increase += Increase(value, last, is_real);
    count += samples;
    sum += ToDouble(value, is_real) * static_cast<double>(static_cast<int64_t>(samples));
    last = value;
    last_time = to;
  }

  void Merge(const Step& other, bool is_real) {
    const bool takes_peak =
        other.peak_total > peak_total || (other.peak_total == peak_total && other.peak_time < peak_time);
    const Step peak = takes_peak ? other : *this;
    if (count == 0 && other.count != 0) {
      const Nanos own_start = start;
      *this = other;
      start = own_start;
    } else if (other.count != 0) {
      MergeSamples(other, is_real);
    }
    peak_time = peak.peak_time;
    peak_total = peak.peak_total;
    at_peak = peak.at_peak;
  }

 private:
  static bool IsLess(int64_t a, int64_t b, bool is_real) { return is_real ? RealOf(a) < RealOf(b) : a < b; }

  // At equal times, `other` counts as later.
  void MergeSamples(const Step& other, bool is_real) {
    const bool is_later = other.first_time >= first_time;
    increase +=
        other.increase + (is_later ? Increase(other.first, last, is_real) : Increase(first, other.last, is_real));
    if (!is_later) {
      first = other.first;
      first_time = other.first_time;
    }
    if (other.last_time >= last_time) {
      last = other.last;
      last_time = other.last_time;
    }
    held_until = std::max(held_until, other.held_until);
    if (IsLess(other.min, min, is_real)) min = other.min;
    if (IsLess(max, other.max, is_real)) max = other.max;
    count += other.count;
    sum += other.sum;
  }
};

}  // namespace fleetprof
