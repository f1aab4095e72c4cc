#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/server/access/file_watcher.h"
#include "app/server/access/gate.h"
#include "app/server/access/local_access.h"
#include "app/server/transport/tls_identity.h"

namespace fleetprof {

// Each path may be empty.
struct AccessOptions {
  std::string tokens_file;
  std::string certificate_file;
  std::string key_file;
  // That this process holds.
  std::string directory;
  bool is_loopback = true;
  OtherUsers other_users = OtherUsers::kSendAndRead;
  // From --allow-host. Off loopback and without any, a server answers to every name.
  std::vector<std::string> allowed_hosts;
  // From its other flags.
  std::vector<std::string> own_hosts;
};

// A server's tokens and certificate, which follow their files. An edit that breaks a file is logged, and changes
// nothing.
class Access {
 public:
  static absl::StatusOr<std::unique_ptr<Access>> Open(const AccessOptions& options);

  const Gate& gate() const { return gate_; }
  // Null without a certificate.
  const TlsIdentity* tls() const { return tls_ ? &*tls_ : nullptr; }

 private:
  explicit Access(const AccessOptions& options);
  absl::Status WatchTokens();
  absl::Status ReadTokens();
  absl::Status WatchCertificate();
  absl::Status ReadCertificate();

  const AccessOptions options_;
  Gate gate_;
  std::optional<TlsIdentity> tls_;
  std::optional<LocalAccess> local_;
  std::string local_token_;
  // Last, so that they stop first.
  std::optional<FileWatcher> tokens_watcher_;
  std::optional<FileWatcher> certificate_watcher_;
};

}  // namespace fleetprof
