// Failures as values, and checks for broken invariants.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "base/logging.h"

#define FP_CHECK(condition) \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() : ::fleetprof::FailCheck(#condition, __FILE__, __LINE__))

#define FP_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status fp_status = (expression); !fp_status.ok()) { \
      return fp_status;                                           \
    }                                                             \
  } while (false)

#define FP_JOIN_INNER(a, b) a##b
#define FP_JOIN(a, b) FP_JOIN_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FP_ASSIGN_OR_RETURN(target, expression)      \
  auto FP_JOIN(fp_result_, __LINE__) = (expression); \
  if (!FP_JOIN(fp_result_, __LINE__).ok()) {         \
    return FP_JOIN(fp_result_, __LINE__).status();   \
  }                                                  \
  target = *std::move(FP_JOIN(fp_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace fleetprof {

using Code = absl::StatusCode;

template <typename... Args>
absl::Status Error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

// Puts "context: " before a failure's message.
inline absl::Status Within(std::string_view context, const absl::Status& status) {
  return status.ok() ? status : Error(status.code(), "{}: {}", context, MessageOf(status));
}

}  // namespace fleetprof
