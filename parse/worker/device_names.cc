#include "parse/worker/device_names.h"

#include <xxhash.h>

#include "base/text.h"

namespace fleetprof {
namespace {

// Agents send each second, and wait at most 20 s between attempts.
constexpr Nanos kOwnerSilence = 2 * kMinute;
constexpr Nanos kOwnerMemory = 60 * kMinute;

std::string OwnNameOf(const pb::SessionHeader& session) {
  const std::string& machine = session.machine_id();
  const std::string ending = fmt::format("~{:06x}", XXH3_64bits(machine.data(), machine.size()) >> 40);
  return std::string(CutText(session.device(), kMaxHeaderTextBytes - ending.size())) + ending;
}

}  // namespace

absl::StatusOr<DeviceNames::Owner> DeviceNames::OwnerOf(const std::string& device) const {
  if (const auto found = recent_.find(device); found != recent_.end()) return found->second;
  FP_ASSIGN_OR_RETURN(const pb::DeviceInfo stored, catalog_.Device(device));
  return Owner{stored.session().machine_id(), stored.session().boot_id(), stored.last_receipt_ns()};
}

absl::StatusOr<std::string> DeviceNames::Choose(const pb::SessionHeader& session, Nanos receipt_ns) const {
  if (session.machine_id().empty()) return session.device();
  std::string own_name = OwnNameOf(session);
  FP_ASSIGN_OR_RETURN(const Owner earlier, OwnerOf(own_name));
  if (earlier.machine_id == session.machine_id()) return own_name;
  FP_ASSIGN_OR_RETURN(const Owner owner, OwnerOf(session.device()));
  // A container has another id than its host, and the same boot.
  const bool is_same_machine =
      owner.machine_id == session.machine_id() || (!owner.boot_id.empty() && owner.boot_id == session.boot_id());
  if (owner.machine_id.empty() || is_same_machine || receipt_ns - owner.last_receipt_ns > kOwnerSilence)
    return session.device();
  LogWarning(fmt::format("two machines are called {}; the second is the device {}", session.device(), own_name));
  return own_name;
}

void DeviceNames::NoteRecord(const pb::SessionHeader& session, Nanos receipt_ns) {
  if (session.machine_id().empty()) return;
  Owner& owner = recent_[session.device()];
  owner.machine_id = session.machine_id();
  owner.boot_id = session.boot_id();
  owner.last_receipt_ns = receipt_ns;
  if (receipt_ns - last_sweep_ns_ < kOwnerMemory) return;
  last_sweep_ns_ = receipt_ns;
  std::erase_if(recent_, [&](const auto& each) { return receipt_ns - each.second.last_receipt_ns > kOwnerMemory; });
}

}  // namespace fleetprof
