// Each agent leaves a file under FLEETPROF_RUN_DIR, or else /run/fleetprof or $XDG_RUNTIME_DIR/fleetprof, where it may.
// By these, other agents see that it runs, and the SDK learns what the machine is called at a destination.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/status.h"

namespace fleetprof {

struct LocalAgent {
  // From NameOfDestination.
  std::string destination;
  std::string device;
  std::string machine_id;
  std::string boot_id;

  bool operator==(const LocalAgent&) const = default;
};

// It counts as running while the result is open. kAlreadyExists if an equal one runs. Where no directory can be
// written, the result is none.
absl::StatusOr<Descriptor> RegisterAgent(const LocalAgent& agent);

// The one that sends to that destination, running or not. Without one, an agent that sends the other way, by Kafka or
// by HTTP, is taken to reach the same installation if it is the only one.
std::optional<LocalAgent> FindAgentFor(const std::string& destination);

}  // namespace fleetprof
