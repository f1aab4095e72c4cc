// Every reason for which a server turns a client away. docs/security.md lists them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

struct RefusalReason {
  // The label of its counter.
  std::string_view name;
  // 0 if the connection is closed without a reply.
  int status = 0;
  Code code = Code::kUnknown;
};

struct Refusal {
  RefusalReason reason;
  // Never quotes a header that may hold a secret.
  std::string message;
};

namespace refusals {

inline constexpr RefusalReason kNoToken{"no_token", 401, Code::kUnauthenticated};
inline constexpr RefusalReason kWrongToken{"wrong_token", 401, Code::kUnauthenticated};
inline constexpr RefusalReason kWrongRole{"wrong_role", 403, Code::kPermissionDenied};
inline constexpr RefusalReason kOtherDevice{"other_device", 403, Code::kPermissionDenied};
inline constexpr RefusalReason kOtherUser{"other_user", 403, Code::kPermissionDenied};
inline constexpr RefusalReason kOtherHost{"other_host", 403, Code::kPermissionDenied};
inline constexpr RefusalReason kOtherOrigin{"other_origin", 403, Code::kPermissionDenied};
inline constexpr RefusalReason kMalformed{"malformed", 400, Code::kInvalidArgument};
inline constexpr RefusalReason kTls{"tls", 400, Code::kInvalidArgument};
inline constexpr RefusalReason kHeadersTooLarge{"headers_too_large", 431, Code::kResourceExhausted};
inline constexpr RefusalReason kBodyTooLarge{"body_too_large", 413, Code::kResourceExhausted};
inline constexpr RefusalReason kSlowRequest{"slow_request", 408, Code::kDeadlineExceeded};
inline constexpr RefusalReason kSlowReader{"slow_reader"};
inline constexpr RefusalReason kConnections{"connections", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kMemory{"memory", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kQueue{"queue", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kUploads{"uploads", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kOpenSessions{"open_sessions", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kRate{"rate", 429, Code::kResourceExhausted};
inline constexpr RefusalReason kUploadSpace{"upload_space", 503, Code::kUnavailable};
inline constexpr RefusalReason kLogUnavailable{"log_unavailable", 503, Code::kUnavailable};

inline constexpr std::array kAll = {
    kNoToken, kWrongToken,      kWrongRole,    kOtherDevice, kOtherHost,      kOtherOrigin, kMalformed,
    kTls,     kHeadersTooLarge, kBodyTooLarge, kSlowRequest, kSlowReader,     kConnections, kMemory,
    kQueue,   kUploads,         kOpenSessions, kUploadSpace, kLogUnavailable, kOtherUser,   kRate};

}  // namespace refusals
}  // namespace fleetprof
