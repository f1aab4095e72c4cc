#pragma once

#include <memory>
#include <string_view>

#include "app/server/transport/request_head.h"
#include "base/status.h"

namespace fleetprof {

// Reads one HTTP/1 request as it arrives, and keeps none of its body.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  // Takes the next element off the front: a part of the head, a chunk's size, or a piece of the body, which it returns.
  // If it takes nothing, it needs the same bytes again, and more. kResourceExhausted if the head is too large, and
  // kInvalidArgument if the bytes are not HTTP.
  absl::StatusOr<std::string_view> Take(std::string_view& bytes);

  bool has_head() const;
  const RequestHead& head() const;
  bool is_done() const;

 private:
  class Beast;
  const std::unique_ptr<Beast> beast_;
};

}  // namespace fleetprof
