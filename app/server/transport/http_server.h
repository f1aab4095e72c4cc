#pragma once

#include <memory>
#include <string>

#include "app/server/access/gate.h"
#include "app/server/router.h"
#include "app/server/transport/server_limits.h"
#include "app/server/transport/tls_identity.h"

namespace fleetprof {

// One thread serves all connections, so idle and slow clients cost only memory; routes run on a pool.
class HttpServer {
 public:
  // `address` is HOST:PORT, where port 0 takes a free one. Connections queue up until Serve.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(const std::string& address);
  // Lets running routes finish, and drops all connections.
  ~HttpServer();

  // Returns at once. `tls` is null for plain HTTP. It, the router and the gate must outlive the server.
  void Serve(Router& router, const Gate& gate, const TlsIdentity* tls, ServerLimits limits);

  // HOST:PORT, for clients on this machine.
  std::string address() const;
  int port() const;
  bool is_loopback() const;
  bool is_wildcard() const;

 private:
  struct State;
  explicit HttpServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace fleetprof
