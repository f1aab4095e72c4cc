#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "app/server/access/caller.h"
#include "base/http/http_client.h"

namespace fleetprof {

// Also once it is unpacked.
inline constexpr uint64_t kMaxBodyBytes = uint64_t{16} << 20;
inline constexpr uint64_t kMaxUploadBytes = uint64_t{4} << 30;

// Where a route sends a reply that is too large to hold. Calls wait for the client, and fail once it has gone. If the
// route fails after Begin, the reply is cut off.
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;

  // `head` has no body. The client has until `deadline`, on the steady clock; or without one, two minutes for each
  // write.
  virtual absl::Status Begin(const HttpReply& head, std::optional<Nanos> deadline) = 0;
  virtual absl::Status Write(std::string_view bytes) = 0;
};

struct HttpRequest {
  std::string method;
  // Both decoded.
  std::string path;
  std::multimap<std::string, std::string, std::less<>> parameters;
  bool accepts_only_protobuf = false;
  std::string content_encoding;
  std::string body;
  // In place of the body, for a route that takes an upload. It is removed after the request.
  std::string upload_path;
  // Null if the reply must come whole.
  ReplyStream* stream = nullptr;
  // Once the client has gone, or the server stops.
  std::stop_token cancelled;
  Caller caller;

  // `target` is the path and query as they are sent.
  static HttpRequest Make(std::string method, std::string_view target, std::string body);

  std::optional<std::string> Find(std::string_view name) const;
  std::vector<std::string> All(std::string_view name) const;
  // A whole number from 1 to `most`.
  absl::StatusOr<uint32_t> Count(std::string_view name, uint32_t fallback, uint32_t most) const;
};

}  // namespace fleetprof
