#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/support/status.h"

namespace fleetprof {

// Also once it is unpacked.
inline constexpr uint64_t kMaxBodyBytes = uint64_t{16} << 20;

struct HttpRequest {
  std::string method;
  // Both decoded.
  std::string path;
  std::multimap<std::string, std::string, std::less<>> parameters;
  bool accepts_only_protobuf = false;
  std::string content_encoding;
  std::string body;

  // `target` is the path and query as they are sent.
  static HttpRequest Make(std::string method, std::string_view target, std::string body);

  std::optional<std::string> Find(std::string_view name) const;
  std::vector<std::string> All(std::string_view name) const;
  // A whole number from 1 to `most`.
  absl::StatusOr<uint32_t> Count(std::string_view name, uint32_t fallback, uint32_t most) const;
};

}  // namespace fleetprof
