#include "base/http/http_client.h"

#include <absl/strings/cord.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/compression.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using CurlLong = long;  // NOLINT(google-runtime-int): libcurl's varargs take exactly this type.

constexpr CurlLong kConnectTimeoutMs = 3000;
// So that a wrong header cannot silence a fleet.
constexpr curl_off_t kLongestRetryAfterSeconds = 300;
constexpr char kRetryAfterPayload[] = "fleetprof/retry-after";

// A code is sent as the first of its statuses.
constexpr std::array<std::pair<Code, int>, 14> kHttpStatuses = {{
    {Code::kInvalidArgument, 400},
    {Code::kUnauthenticated, 401},
    {Code::kPermissionDenied, 403},
    {Code::kNotFound, 404},
    {Code::kUnimplemented, 405},
    {Code::kFailedPrecondition, 409},
    {Code::kResourceExhausted, 413},
    {Code::kResourceExhausted, 431},
    {Code::kCancelled, 499},
    {Code::kUnavailable, 503},
    {Code::kUnavailable, 408},
    {Code::kUnavailable, 429},
    {Code::kUnavailable, 502},
    {Code::kDeadlineExceeded, 504},
}};

struct Transfer {
  CURL* curl;
  const HttpOptions& options;
  HttpReply reply;
  absl::Status refusal;

  int status() const {
    CurlLong status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }
};

size_t TakeBody(char* data, size_t size, size_t count, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.options.on_body && transfer.status() == 200) {
    transfer.refusal = transfer.options.on_body({data, size * count});
  } else {
    transfer.reply.body.append(data, size * count);
  }
  return transfer.refusal.ok() ? size * count : 0;
}

std::shared_ptr<CURL> NewHandle() {
  InitialiseHttp();
  std::shared_ptr<CURL> handle(curl_easy_init(), &curl_easy_cleanup);
  FP_CHECK(handle);
  return handle;
}

std::shared_ptr<CURL> HandleFor(const HttpOptions& options) {
  thread_local std::shared_ptr<CURL> own;
  if (options.connections == nullptr && !own) own = NewHandle();
  std::shared_ptr<CURL> handle = options.connections == nullptr ? own : options.connections->Borrow();
  curl_easy_reset(handle.get());  // Keeps the connections.
  return handle;
}

void SetCredentials(CURL* curl, const HttpCredentials& credentials) {
  if (credentials.token) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, credentials.token->Current().c_str());
  }
  if (!credentials.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, credentials.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  // The key takes the place of the other checks only if this libcurl can check it.
  if (!credentials.server_key_file.empty() &&
      curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, credentials.server_key_file.c_str()) == CURLE_OK) {
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, CurlLong{0});
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, CurlLong{0});
  }
}

bool IsOnLoopback(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &text, 0) != CURLUE_OK)
    return false;
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, &curl_free);
  const std::string_view host = text;
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos);
}

absl::Status NoAnswer(const std::string& url, CURLcode result, const char* detail) {
  const char* const why = detail[0] != '\0' ? detail : curl_easy_strerror(result);
  if (result == CURLE_ABORTED_BY_CALLBACK) return Error(Code::kUnavailable, "{} has stopped answering", ShownUrl(url));
  if (result == CURLE_PEER_FAILED_VERIFICATION) {
    return Error(Code::kUnavailable,
                 "{} is not trusted: {}; its certificate must name that host, and be from an authority of the system "
                 "or of --ca-file",
                 ShownUrl(url), why);
  }
  return Error(Code::kUnavailable, "no answer from {}: {}{}", ShownUrl(url), why,
               result == CURLE_SSL_CONNECT_ERROR ? "; does it speak HTTPS?" : "");
}

absl::StatusOr<HttpReply> Perform(CURL* curl, const std::string& url, Nanos timeout, const HttpOptions& options) {
  Transfer transfer{curl, options};
  SetCredentials(curl, options.credentials);
  if (options.keep_waiting) {
    const curl_xferinfo_callback ask = [](void* asked, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
      return static_cast<const HttpOptions*>(asked)->keep_waiting() ? 0 : 1;
    };
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &options);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, CurlLong{0});
  }
  std::array<char, CURL_ERROR_SIZE> error{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  // libcurl would hand even these, and their tokens, to the proxy of http_proxy.
  if (IsOnLoopback(url)) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, CurlLong{1});
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, kConnectTimeoutMs);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, CurlLong{timeout / kMillisecond});
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &TakeBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  FP_RETURN_IF_ERROR(transfer.refusal);
  if (result != CURLE_OK) return NoAnswer(url, result, error.data());
  transfer.reply.status = transfer.status();
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  transfer.reply.retry_after = std::clamp<curl_off_t>(seconds, 0, kLongestRetryAfterSeconds) * kSecond;
  for (curl_header* header = nullptr; options.on_body;) {
    header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header);
    if (header == nullptr) break;
    transfer.reply.headers.emplace_back(header->name, header->value);
  }
  return std::move(transfer.reply);
}

}  // namespace

std::shared_ptr<void> HttpConnections::Borrow() {
  constexpr size_t kMaxIdle = 32;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<CURL> handle = idle_.empty() ? NewHandle() : std::move(idle_.back());
  if (!idle_.empty()) idle_.pop_back();
  lock.unlock();
  return {handle.get(), [this, handle](void* /*borrowed*/) {
            const std::lock_guard returning(mutex_);
            if (idle_.size() < kMaxIdle) idle_.push_back(handle);
          }};
}

void InitialiseHttp() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  FP_CHECK(initialised == CURLE_OK);
}

absl::StatusOr<HttpReply> HttpGet(const std::string& url, Nanos timeout, const HttpOptions& options) {
  return Perform(HandleFor(options).get(), url, timeout, options);
}

absl::StatusOr<HttpReply> HttpPost(const std::string& url, std::string_view content_type, std::string_view body,
                                   Nanos timeout, const HttpOptions& options) {
  const std::shared_ptr<CURL> handle = HandleFor(options);
  CURL* curl = handle.get();
  // The empty Expect saves a round trip on large bodies.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                            &curl_slist_free_all);
  curl_slist_append(headers.get(), fmt::format("Content-Type: {}", content_type).c_str());
  curl_slist_append(headers.get(), fmt::format("Accept: {}", content_type).c_str());
  const std::string packed = options.compress ? CompressRecords(body) : "";
  if (options.compress) {
    body = packed;
    curl_slist_append(headers.get(), "Content-Encoding: zstd");
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  return Perform(curl, url, timeout, options);
}

absl::StatusOr<HttpReply> HttpSend(const HttpCall& call, Nanos timeout, const HttpOptions& options) {
  const std::shared_ptr<CURL> handle = HandleFor(options);
  CURL* curl = handle.get();
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, &curl_slist_free_all);
  for (const std::string& header : call.headers) headers.reset(curl_slist_append(headers.release(), header.c_str()));
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (call.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, CurlLong{1});
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(call.file_bytes));
    const curl_read_callback read = [](char* buffer, size_t size, size_t count, void* file) {
      return file == nullptr ? 0 : std::fread(buffer, size, count, static_cast<FILE*>(file));
    };
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, read);
    curl_easy_setopt(curl, CURLOPT_READDATA, call.file);
    if (call.file != nullptr && std::fseek(call.file, 0, SEEK_SET) != 0)
      return absl::UnavailableError("cannot read the file to send");
  } else if (call.method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.form.c_str());
  } else {
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method.c_str());
  }
  if (!call.aws_key.empty()) {
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", call.aws_region).c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, call.aws_key.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, call.aws_secret.c_str());
  }
  if (call.skips_proxy) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, CurlLong{1});
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, CurlLong{call.stall_seconds});
  return Perform(curl, call.url, timeout, options);
}

std::string BaseUrl(std::string url, std::string_view ca_file) {
  while (url.ends_with('/')) url.pop_back();
  if (url.find("://") != std::string::npos) return url;
  return (ca_file.empty() ? "http://" : "https://") + url;
}

absl::Status CheckUrl(const std::string& url) {
  const std::string base = BaseUrl(url);
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  if ((base.starts_with("http://") || base.starts_with("https://")) &&
      curl_url_set(parsed.get(), CURLUPART_URL, base.c_str(), 0) == CURLUE_OK) {
    return absl::OkStatus();
  }
  return Error(Code::kInvalidArgument, "'{}' is no server's address; write http://HOST:PORT", ShownUrl(url));
}

std::string ShownUrl(const std::string& url) {
  std::string shown = url;
  const size_t host = url.find("://") == std::string::npos ? 0 : url.find("://") + 3;
  // Up to the last @, since a password that was not escaped may hold any of a URL's separators.
  if (const size_t at = url.rfind('@'); at != std::string::npos && at >= host) shown.erase(host, at + 1 - host);
  return shown.substr(0, shown.find('?'));
}

std::string UrlEncode(std::string_view text) {
  if (text.empty()) return "";  // To libcurl a length of 0 means "call strlen".
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), &curl_free);
  FP_CHECK(encoded);
  return encoded.get();
}

std::string UrlDecode(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), &curl_free);
  FP_CHECK(decoded);
  return {decoded.get(), static_cast<size_t>(size)};
}

int HttpStatusOf(Code code) {
  for (const auto& [known, status] : kHttpStatuses) {
    if (known == code) return status;
  }
  return 500;
}

absl::Status StatusOfReply(const HttpReply& reply) {
  if (reply.status == 200) return absl::OkStatus();
  const std::string message = Printable(Trim(reply.body).substr(0, 1000));
  for (const auto& [code, status] : kHttpStatuses) {
    if (status != reply.status) continue;
    if (!message.empty()) return {code, message};
    if (code == Code::kUnavailable) return Error(code, "HTTP status {}", status);
  }
  return Error(Code::kUnknown, "HTTP status {}: {}", reply.status, message);
}

void SetRetryAfter(absl::Status& failure, Nanos pause) {
  // Not a temporary: Clang 19 mangles that constructor differently from the GCC that built Debian's Abseil.
  const std::string text = std::to_string(pause);
  if (pause != 0) failure.SetPayload(kRetryAfterPayload, absl::Cord(text));
}

Nanos RetryAfterOf(const absl::Status& failure) {
  return ParseInt(std::string(failure.GetPayload(kRetryAfterPayload).value_or(absl::Cord()))).value_or(0);
}

}  // namespace fleetprof
