#pragma once

#include <algorithm>
#include <random>

#include "base/time.h"

namespace fleetprof {

// Pauses that double. Each is cut by up to half at random, so that a fleet does not come back all at once.
class Backoff {
 public:
  Backoff(Nanos first, Nanos longest) : first_(first), longest_(longest), next_(first) {}

  Nanos Next() {
    const Nanos pause = std::exchange(next_, std::min(2 * next_, longest_));
    return std::uniform_int_distribution<Nanos>(pause / 2, pause)(random_);
  }
  void Reset() { next_ = first_; }

 private:
  Nanos first_;
  Nanos longest_;
  Nanos next_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace fleetprof
