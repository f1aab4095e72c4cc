#pragma once

#include <mutex>
#include <string>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

struct AwsKey {
  std::string id;
  std::string secret;
  std::string session_token;
  // Unix time.
  Nanos expiry_ns = INT64_MAX;
};

// Finds a key where AWS's own tools would: in the environment, by a web identity, in the profile, from a container's
// agent, or from EC2's metadata. It looks again every few minutes, since keys are rotated. Thread-safe.
class AwsKeys {
 public:
  absl::StatusOr<AwsKey> Current();

 private:
  std::mutex mutex_;
  absl::StatusOr<AwsKey> key_;
  // On the steady clock.
  Nanos next_look_ = 0;
};

}  // namespace fleetprof
