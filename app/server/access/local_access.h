#pragma once

#include <filesystem>
#include <string>

#include "base/http/credentials.h"

namespace fleetprof {

// How a command that is given --data reaches the server that holds the directory. The server leaves there a token that
// only its own user can read, and its public key, since its certificate need not name the address that it listens on.
// Both files are removed when this is destroyed.
class LocalAccess {
 public:
  // Removes what a killed server has left, so the directory must be locked.
  explicit LocalAccess(std::filesystem::path directory);
  ~LocalAccess() { RemoveFiles(); }
  LocalAccess(const LocalAccess&) = delete;
  LocalAccess& operator=(const LocalAccess&) = delete;

  // Returns the token.
  absl::StatusOr<std::string> IssueToken();
  absl::Status PublishKey(const std::string& pem);

  // For a command: as much as there is, and as it may read.
  static HttpCredentials Read(const std::filesystem::path& directory);

 private:
  void RemoveFiles();

  const std::filesystem::path directory_;
};

}  // namespace fleetprof
