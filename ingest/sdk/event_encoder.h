#pragma once

#include <string>
#include <vector>

#include "ingest/sdk/thread_buffers.h"

namespace fleetprof::sdk {

// Empties the threads' buffers into pb::AppData messages. For one thread at a time.
class EventEncoder {
 public:
  struct Batch {
    // Empty if nothing has happened.
    std::string payload;
    // Of the fullest buffer, from 0 to 1.
    double fullness = 0;
  };
  Batch Take();

 private:
  std::vector<Event> samples_;
  uint64_t reported_drops_ = CountDropped();
};

}  // namespace fleetprof::sdk
