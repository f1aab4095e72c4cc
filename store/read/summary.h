#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "proto/time.h"

namespace fleetprof {

// A track's value is an int64, or the bits of a double.
inline double ToDouble(int64_t value, bool is_real) {
  return is_real ? std::bit_cast<double>(value) : static_cast<double>(value);
}

// What is needed of some samples to aggregate them, and to merge them with others.
struct Summary {
  uint64_t count = 0;
  int64_t min = 0;
  int64_t max = 0;
  double sum = 0;
  int64_t last = 0;
  Nanos first_time = 0;
  Nanos last_time = 0;

  static Summary Of(Nanos time, int64_t value, uint64_t count, bool is_real) {
    return {count, value, value, ToDouble(value, is_real) * static_cast<double>(count), value, time, time};
  }

  // For later samples of one value; min and max must be set. The times are left to the caller.
  void Append(int64_t value, uint64_t samples, bool is_real) {
    if (is_real) {
      min = ToDouble(value, true) < ToDouble(min, true) ? value : min;
      max = ToDouble(value, true) > ToDouble(max, true) ? value : max;
    } else {
      min = std::min(min, value);
      max = std::max(max, value);
    }
    count += samples;
    sum += ToDouble(value, is_real) * static_cast<double>(static_cast<int64_t>(samples));
    last = value;
  }

  // At equal times, `other` counts as later.
  void Merge(const Summary& other, bool is_real) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    const auto less = [&](int64_t a, int64_t b) { return is_real ? ToDouble(a, true) < ToDouble(b, true) : a < b; };
    count += other.count;
    min = std::min(min, other.min, less);
    max = std::max(max, other.max, less);
    sum += other.sum;
    first_time = std::min(first_time, other.first_time);
    if (other.last_time >= last_time) {
      last = other.last;
      last_time = other.last_time;
    }
  }
};

}  // namespace fleetprof
