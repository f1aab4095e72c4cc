// What a client shows to a server, and what it expects to be shown.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

// A file that holds one token, and perhaps comments. Thread-safe. No failure quotes its content.
class TokenFile {
 public:
  static absl::StatusOr<std::shared_ptr<TokenFile>> Open(std::string path);

  // Reads the file again each second, so that a token can be replaced under a running client. While the file is
  // unusable, the last token serves.
  std::string Current();

 private:
  TokenFile(std::string path, std::string token) : path_(std::move(path)), token_(std::move(token)) {}

  const std::string path_;
  std::mutex mutex_;
  std::string token_;
  Nanos read_at_ = SteadyNow();
};

struct HttpCredentials {
  // Either may be empty. Fails if a file cannot be used.
  static absl::StatusOr<HttpCredentials> Read(const std::string& token_file, const std::string& ca_file);

  // Null for none.
  std::shared_ptr<TokenFile> token;
  // For HTTPS; empty for the system's authorities.
  std::string ca_file;
  // A public key in PEM. If set, the server must have this key, whatever its certificate says.
  std::string server_key_file;
};

// Whether it can stand in a header as it is.
bool IsTokenText(std::string_view text);
// The text of a file of tokens, without a byte order mark. Fails for UTF-16.
absl::StatusOr<std::string> ReadTokenText(const std::string& path);

}  // namespace fleetprof
