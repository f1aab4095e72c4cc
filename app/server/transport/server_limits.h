// What a server grants its clients. docs/security.md states these.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace fleetprof {

struct ServerLimits {
  // That have been admitted with a request.
  size_t connections = 10'000;
  // For the bodies of requests; and as much again for replies.
  uint64_t in_flight_bytes = uint64_t{256} << 20;
  // For a request's head, for a pause in its body, and for its wait for a thread.
  Nanos request_timeout = 30 * kSecond;
};

inline constexpr size_t kMaxHeadBytes = size_t{32} << 10;
// Connections past the limit, so that a full server can still answer probes, and say that it is full.
inline constexpr size_t kSpareConnections = 128;
inline constexpr size_t kMaxUploads = 16;
// Bodies and replies up to this size never wait for memory, so that large ones cannot crowd out queries.
inline constexpr size_t kSmallBodyBytes = size_t{16} << 10;
// Between two requests, and for a pause in reading a reply.
inline constexpr Nanos kIdleTimeout = 2 * kMinute;
// On average, so that a trickle cannot stretch a transfer for ever.
inline constexpr int64_t kMinBytesPerSecond = 8000;
// A client that has held memory or a thread for longer than this gives way when another needs it.
inline constexpr Nanos kSlowAfter = kSecond;

}  // namespace fleetprof
