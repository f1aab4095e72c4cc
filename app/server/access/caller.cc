#include "app/server/access/caller.h"

namespace fleetprof {

std::string_view NameOf(Role role) {
  constexpr std::array<std::string_view, kRoles.size()> kNames = {"ingest", "read", "admin"};
  return kNames[static_cast<size_t>(role)];
}

bool Caller::Has(Role role) const {
  const auto is_granted = [&](Role wanted) { return (roles >> static_cast<unsigned>(wanted) & 1U) != 0; };
  return is_granted(role) || is_granted(Role::kAdmin);
}

std::string Caller::OwnSessionId(const std::string& id) const {
  if (device.empty()) return id;
  // With these escaped, the prefix is valid in an id, and no device's is the start of another's.
  constexpr std::string_view kEscaped = "~%@/";
  std::string prefix;
  for (const char c : device)
    prefix += kEscaped.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  prefix += '~';
  return id.starts_with(prefix) ? id : prefix + id;
}

absl::Status Caller::Confine(pb::SessionHeader& session) const {
  if (device.empty()) return absl::OkStatus();
  if (session.device() != device && session.device() != kUnknownDevice) {
    return Error(Code::kPermissionDenied, "the token is for the device '{}', and the session is of '{}'", device,
                 session.device());
  }
  session.set_device(device);
  session.set_id(OwnSessionId(session.id()));
  return absl::OkStatus();
}

}  // namespace fleetprof
