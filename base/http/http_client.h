#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/http/credentials.h"
#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

inline constexpr char kProtobufType[] = "application/x-protobuf";
inline constexpr char kJsonType[] = "application/json";

struct HttpReply {
  int status = 200;
  std::string content_type;
  std::string body;
  // Further names and values for a server to send.
  std::vector<std::pair<std::string, std::string>> headers;
  // How long a server has asked its client to wait; 0 if it has not.
  Nanos retry_after = 0;
};

// Keeps connections alive for calls from short-lived threads, each of which would otherwise pay for a TLS handshake.
// Thread-safe.
class HttpConnections {
 public:
  // Of libcurl. The last reference gives it back, so the pool must outlive that.
  std::shared_ptr<void> Borrow();

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> idle_;
};

struct HttpOptions {
  HttpCredentials credentials;
  // Null for the calling thread's own.
  HttpConnections* connections = nullptr;
  // Sends the body with zstd.
  bool compress = false;
  // Called at least once a second while there is no reply; false gives up.
  std::function<bool()> keep_waiting;
  // Takes the body of a reply with status 200 as it comes, which then has its headers instead. Its failure is the
  // request's.
  std::function<absl::Status(std::string_view)> on_body;
};

// For servers other than ours.
struct HttpCall {
  std::string method = "GET";
  std::string url;
  // Each as "Name: value".
  std::vector<std::string> headers;
  // The body of a POST.
  std::string form;
  // The body of a PUT, from its start; null for an empty one.
  FILE* file = nullptr;
  uint64_t file_bytes = 0;
  // With a key, libcurl signs the request for Amazon's S3 in that region.
  std::string aws_key;
  std::string aws_secret;
  std::string aws_region;
  bool skips_proxy = false;
  // How long no byte may move, in seconds.
  int stall_seconds = 10;
};

// The first request does this by itself. It registers OpenSSL's clean-up at exit, so call it before registering a
// handler that needs HTTPS.
void InitialiseHttp();

// These fail with kUnavailable only if no reply came. Thread-safe; each thread keeps its connections alive.
absl::StatusOr<HttpReply> HttpGet(const std::string& url, Nanos timeout, const HttpOptions& options = {});
absl::StatusOr<HttpReply> HttpPost(const std::string& url, std::string_view content_type, std::string_view body,
                                   Nanos timeout, const HttpOptions& options = {});
absl::StatusOr<HttpReply> HttpSend(const HttpCall& call, Nanos timeout, const HttpOptions& options = {});

// Without a slash at the end, and with a scheme in front if it had none: HTTPS if there is an authority to trust.
std::string BaseUrl(std::string url, std::string_view ca_file = {});
// Fails unless it is the address of an HTTP or HTTPS server.
absl::Status CheckUrl(const std::string& url);
// For messages: without its query, user and password.
std::string ShownUrl(const std::string& url);
std::string UrlEncode(std::string_view text);
std::string UrlDecode(std::string_view text);

// How failures travel over HTTP. A client that accepts only protobuf is sent the bare message, and others JSON.
int HttpStatusOf(Code code);
// OK for status 200; otherwise the failure, with the body as its message. Whatever may pass, such as overload, is
// kUnavailable.
absl::Status StatusOfReply(const HttpReply& reply);

// A failure carries the reply's `retry_after` to whoever tries again.
void SetRetryAfter(absl::Status& failure, Nanos pause);
Nanos RetryAfterOf(const absl::Status& failure);

}  // namespace fleetprof
