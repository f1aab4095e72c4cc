#pragma once

#include <functional>
#include <thread>

#include "store/store.h"

namespace fleetprof {

// Has a store summarise what is finished, on a thread of its own, until it is destroyed. A failure is logged, and tried
// again. The store must outlive it.
class Summariser {
 public:
  // It rests while `check_room` fails.
  Summariser(Store& store, std::function<absl::Status()> check_room);

 private:
  std::jthread thread_;
};

}  // namespace fleetprof
