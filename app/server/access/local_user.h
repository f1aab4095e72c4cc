#pragma once

#include <sys/types.h>

#include <optional>

namespace fleetprof {

// The user of this machine who holds the other end of a TCP connection. Nothing if that end is elsewhere or closed, or
// the kernel does not say.
std::optional<uid_t> UserAtOtherEnd(int socket);

// Whether the user is in this process's group. It may ask a directory service.
bool IsInOwnGroup(uid_t user);

}  // namespace fleetprof
