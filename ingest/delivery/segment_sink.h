// Where a live producer, the agent or the SDK, puts its segments.
#pragma once

#include <map>
#include <string>

#include "base/status.h"
#include "base/time.h"
#include "proto/record.pb.h"

namespace fleetprof {

// How far each plugin has read, by its name.
using Checkpoints = std::map<std::string, std::string>;

struct LiveSegment {
  std::string plugin;
  std::string payload;
  // Boot time.
  Nanos ts = 0;
};

// For one thread at a time.
class SegmentSink {
 public:
  virtual ~SegmentSink() = default;

  virtual absl::Status Add(const LiveSegment& segment) = 0;
  // Passes on what was added.
  virtual absl::Status Flush() = 0;

  // What is passed on between these two survives a kill only together with the checkpoints. Only a spool keeps any.
  virtual void BeginStep() {}
  virtual absl::Status EndStep(const Checkpoints& /*checkpoints*/) { return absl::OkStatus(); }

  // Whether it is time for a new session. The producer then adds what belongs to the old one, and calls Roll.
  virtual bool WantsRoll() = 0;
  virtual absl::Status Roll() = 0;
  // Only Drain may follow.
  virtual absl::Status Close() = 0;

  // Waits until all that was flushed has arrived; unless it is patient, only until an attempt fails. Unlike the others,
  // it may be called from any thread.
  virtual absl::Status Drain(Nanos /*timeout*/, bool /*is_patient*/) { return absl::OkStatus(); }
};

pb::ClockSnapshot ReadClocks();

// SmartPerf takes every envelope's time for wall time. It is derived through `clocks` and not read, so that decoding
// gives back the very boot time.
std::string WrapSegment(const LiveSegment& segment, const pb::ClockSnapshot& clocks);

}  // namespace fleetprof
