#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "app/server/access/refusals.h"
#include "app/server/access/route_roles.h"
#include "app/server/access/token_table.h"
#include "app/server/transport/request_head.h"

namespace fleetprof {

// What the other users of this machine may do on a server without tokens.
enum class OtherUsers : uint8_t { kAreAdmins, kSendAndRead, kSendAndScrape };

// Decides from a request's head who sent it, and whether they may. Thread-safe.
class Gate {
 public:
  // The hosts matter only while there are no tokens: see origin.h.
  Gate(bool checks_host, std::vector<std::string> hosts, OtherUsers others)
      : checks_host_(checks_host), hosts_(std::move(hosts)), others_(others) {}

  // From the first call on, requests need a token. Until then, root and the server's own user are admins.
  void SetTokens(TokenTable tokens);

  // Those that may be shown to a worker of a cluster.
  std::vector<std::string> DigestsOfReaders() const;

  struct Peer {
    int socket = -1;
    // What its user may do without tokens, once that was looked up.
    std::optional<Caller> user;
  };
  // The caller is anonymous only if nothing is needed.
  std::variant<Caller, Refusal> Admit(const RequestHead& head, Need need, Peer& peer) const;

 private:
  std::variant<Caller, Refusal> AdmitWithoutTokens(const RequestHead& head, Need need, Peer& peer) const;
  Caller UserOf(int socket) const;

  const bool checks_host_;
  const std::vector<std::string> hosts_;
  const OtherUsers others_;
  mutable std::mutex mutex_;
  std::shared_ptr<const TokenTable> tokens_;
};

}  // namespace fleetprof
