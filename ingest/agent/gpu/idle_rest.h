#pragma once

#include <string>

#include "base/time.h"

namespace fleetprof::agent {

// Every reading restarts the timer by which an idle GPU powers down. This decides when to leave one alone, so that the
// timer can run out. A GPU that stays up all the same, as for a monitor, is left alone ever less often. Times are on
// any steady clock.
class IdleRest {
 public:
  // How long the device in that directory of /sys must be left alone; 0 if it may not power down.
  static Nanos NeededBy(const std::string& device);

  bool IsResting(Nanos now) const { return now < until_; }
  // After each reading of a GPU that is up. `needed` is from NeededBy.
  void NoteReading(bool is_idle, Nanos needed, Nanos now);
  void NoteAsleep() { *this = {}; }
  // Something has begun to use it.
  void Interrupt() { until_ = 0; }

 private:
  int idle_readings_ = 0;
  int patience_ = 5;
  Nanos until_ = 0;
};

}  // namespace fleetprof::agent
