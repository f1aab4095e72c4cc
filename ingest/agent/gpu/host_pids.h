#pragma once

#include <map>
#include <string>

namespace fleetprof::agent {

// Drivers number processes as the host does. Outside the host's pid namespace, the same number in our /proc may be
// another process.
class HostPids {
 public:
  // Added to a pid that is not of our /proc. No real pid is as large, so it joins no other process's series.
  static constexpr int32_t kOutside = 1'000'000'000;

  explicit HostPids(std::string root);

  bool is_in_a_namespace() const { return is_in_a_namespace_; }
  // `pid`, if the process that has it here uses an NVIDIA GPU; otherwise kOutside + pid.
  int32_t OfNvidiaClient(int32_t pid);

 private:
  const std::string root_;
  const bool is_in_a_namespace_;
  // By pid, a descriptor that was seen to be the driver's.
  std::map<int32_t, int32_t> descriptors_;
};

}  // namespace fleetprof::agent
