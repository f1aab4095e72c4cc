#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "ingest/agent/host/plugin_run.h"
#include "ingest/delivery/backoff.h"
#include "proto/agent.pb.h"

namespace fleetprof::agent {

// Keeps plugins running: notices those that fail or hang, and starts them again. For one thread; it never waits for a
// plugin, except in Stop.
class PluginHost {
 public:
  // A call that takes longer than `timeout` counts as hung.
  PluginHost(std::vector<PluginSpec> specs, Nanos timeout, std::shared_ptr<Collector> collector);
  ~PluginHost() { Stop(0); }

  // Call it often. Returns the sources whose state or reason has changed.
  std::vector<pb::SourceState> Supervise();
  std::vector<pb::SourceState> states() const;

  // Lets the plugins write what they hold. Returns those that did not in time, and counts a dropped segment for each.
  std::vector<std::string> Stop(Nanos timeout);

 private:
  struct Slot {
    PluginSpec spec;
    pb::SourceState state;
    std::shared_ptr<PluginRun> run;
    // A thread cannot be killed, so these may stay for good.
    std::vector<std::shared_ptr<PluginRun>> hung;
    Backoff backoff{2 * kSecond, kMinute};
    Nanos launch_at = 0;
  };

  void Supervise(Slot& slot);

  const Nanos timeout_;
  const std::shared_ptr<Collector> collector_;
  std::deque<Slot> slots_;
};

}  // namespace fleetprof::agent
