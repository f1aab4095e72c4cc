#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <vector>

#include "app/server/access/gate.h"
#include "app/server/transport/lanes.h"
#include "app/server/transport/server_limits.h"
#include "app/server/transport/tls_identity.h"

namespace fleetprof {

class Connection;

// Names the executor, which spares every operation Asio's type erasure.
using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// A server's connections and what they share. It decides who gives way when something runs out. For the I/O thread,
// but for the constant members and `stopping`.
class Connections {
 public:
  // Bodies count until their route has finished, and replies until they are sent.
  enum class Pool : uint8_t { kBodies, kReplies };

  // The references must outlive it.
  Connections(Router& routes, const Gate& checks, const TlsIdentity* identity, ServerLimits most)
      : router(routes), gate(checks), tls(identity), limits(most) {}

  // A newcomer is a stranger, and if there is no room, it takes the place of the oldest stranger. So connections that
  // never send a valid request cannot lock out those that do.
  void Add(Socket socket);
  // Makes it no stranger. False if there are enough of those.
  bool Enrol(uint64_t id);
  void Remove(uint64_t id);

  // Cuts off slow clients, the costliest first, until that many more bytes fit. False if they still do not.
  bool MakeRoom(Pool pool, uint64_t bytes, const Connection& asker);
  uint64_t& held(Pool pool) { return pool == Pool::kBodies ? body_bytes_ : reply_bytes_; }

  // Enforces the time limits. Call it a few times a second.
  void Sweep();

  Router& router;
  const Gate& gate;
  const TlsIdentity* const tls;
  const ServerLimits limits;
  std::stop_source stopping;
  Lanes lanes;
  size_t uploads = 0;
  // All reads go here first, so that an idle connection needs no buffer.
  std::vector<char> scratch = std::vector<char>(size_t{256} << 10);

 private:
  void FreeThreads(const std::vector<std::shared_ptr<Connection>>& all, Lane lane, Nanos now);

  // Ids rise, so the first is the oldest.
  std::map<uint64_t, std::shared_ptr<Connection>> open_;
  std::set<uint64_t> strangers_;
  uint64_t next_id_ = 0;
  uint64_t body_bytes_ = 0;
  uint64_t reply_bytes_ = 0;
};

}  // namespace fleetprof
