#pragma once

#include <memory>
#include <string>

#include "app/server/router.h"

namespace fleetprof {

// One thread serves all connections, so idle and slow clients cost only memory; routes run on a pool.
class HttpServer {
 public:
  // `address` is HOST:PORT, where port 0 takes a free one. Connections queue up until Serve.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(const std::string& address);
  // Lets running routes finish, and drops all connections.
  ~HttpServer();

  // Returns at once. The router must outlive the server.
  void Serve(Router& router);

  // For clients on this machine.
  std::string url() const;
  int port() const;
  bool is_loopback() const;
  bool is_wildcard() const;

 private:
  struct State;
  explicit HttpServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace fleetprof
