// Where `replay` can put sessions.
#pragma once

#include "app/cli/replay_source.h"

namespace fleetprof {

struct ReplayJob {
  const Arguments& arguments;
  ApiClient& client;
  ReplaySource& source;
  const std::vector<SessionParts>& sessions;
  ReplayObserver observer;
  // Set if a worker could not take part.
  bool is_partial = false;
};

absl::Status ReplayInWorkers(ReplayJob& job);
absl::Status ReplayIntoDirectory(ReplayJob& job);
absl::Status ReplayIntoFiles(ReplayJob& job);
absl::Status ReplayOntoTopic(ReplayJob& job);

// 0 for as fast as it goes. Fails with a UsageError.
absl::StatusOr<double> ReadSpeed(const Arguments& arguments);

}  // namespace fleetprof
