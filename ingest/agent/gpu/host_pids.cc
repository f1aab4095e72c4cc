#include "ingest/agent/gpu/host_pids.h"

#include <fmt/core.h>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

bool IsInAPidNamespace(const std::string& root) {
  // The kernel gives the first namespace a fixed number.
  const std::string own = LinkName(root + "/proc/self/ns/pid");
  return !own.empty() && own != "pid:[4026531836]";
}

}  // namespace

HostPids::HostPids(std::string root) : root_(std::move(root)), is_in_a_namespace_(IsInAPidNamespace(root_)) {}

int32_t HostPids::OfNvidiaClient(int32_t pid) {
  if (!is_in_a_namespace_ || pid >= kOutside) return pid;
  const std::string directory = fmt::format("{}/proc/{}/fd", root_, pid);
  const auto is_drivers = [&](int32_t descriptor) {
    const std::string node = LinkName(fmt::format("{}/{}", directory, descriptor));
    return node == "nvidiactl" || node == "nvidia-uvm" || node == "dxg";  // The last is WSL's.
  };
  if (descriptors_.size() > 10'000) descriptors_.clear();
  if (descriptors_.contains(pid) && is_drivers(descriptors_[pid])) return pid;
  for (const int32_t descriptor : ListNumbers(directory).value_or(std::vector<int32_t>())) {
    if (!is_drivers(descriptor)) continue;
    descriptors_[pid] = descriptor;
    return pid;
  }
  return kOutside + pid;
}

}  // namespace fleetprof::agent
