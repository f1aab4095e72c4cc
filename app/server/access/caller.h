#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "proto/ids.h"

namespace fleetprof {

enum class Role : uint8_t { kIngest, kRead, kAdmin };
inline constexpr std::array kRoles = {Role::kIngest, Role::kRead, Role::kAdmin};
std::string_view NameOf(Role role);

// Who has sent a request.
struct Caller {
  // Leaves room in a session's id for the longest that the agent and the SDK make.
  static constexpr size_t kMaxPrefixBytes = 77;

  void Grant(Role role) { roles |= 1U << static_cast<unsigned>(role); }
  // An admin has every role.
  bool Has(Role role) const;
  bool is_anonymous() const { return roles == 0; }

  // A session is found by its id alone, so the sessions of a tied token get ids that no other can have: DEVICE~ID.
  // This adds that prefix where it is missing; without a device there is none.
  std::string OwnSessionId(const std::string& id) const;
  // Makes the session one of the caller's own. kPermissionDenied if it names another device.
  absl::Status Confine(pb::SessionHeader& session) const;

  unsigned roles = 0;
  // That its token is tied to; empty for none.
  std::string device;
  // The same for all requests with one token, or of one user. Never shown.
  std::string identity;
};

}  // namespace fleetprof
