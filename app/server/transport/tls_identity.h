#pragma once

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>

#include "base/status.h"

namespace fleetprof {

using TlsSession = std::unique_ptr<SSL, void (*)(SSL*)>;

// A server's certificate and key. Thread-safe.
class TlsIdentity {
 public:
  // Must have succeeded once before the other methods are called. A failure changes nothing; a success is for the
  // connections that follow.
  absl::Status Load(const std::string& certificate_file, const std::string& key_file);

  // The server's end, over a socket that it does not own. Null without memory.
  TlsSession Accept(int socket) const;
  std::string PublicKeyPem() const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace fleetprof
