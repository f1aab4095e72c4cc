#pragma once

#include <cstdint>
#include <string>

namespace fleetprof {

// What we use of a request's first line and headers. One that is absent is empty.
struct RequestHead {
  std::string method;
  std::string target;
  bool is_http_11 = true;
  bool keep_alive = false;
  bool expects_continue = false;
  bool has_body = false;
  // 0 if the body comes in chunks.
  uint64_t content_length = 0;
  std::string content_encoding;
  std::string accept;
  std::string authorization;
  std::string host;
  std::string origin;
  std::string fetch_site;
};

}  // namespace fleetprof
