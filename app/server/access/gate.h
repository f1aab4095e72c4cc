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

// Decides from a request's head who sent it, and whether they may. Thread-safe.
class Gate {
 public:
  // The hosts matter only while there are no tokens: see origin.h.
  Gate(bool checks_host, std::vector<std::string> hosts) : checks_host_(checks_host), hosts_(std::move(hosts)) {}

  // From the first call on, requests need a token. Until then, every caller is an admin.
  void SetTokens(TokenTable tokens);

  // The caller is anonymous only if nothing is needed.
  std::variant<Caller, Refusal> Admit(const RequestHead& head, Need need) const;

 private:
  std::variant<Caller, Refusal> AdmitWithoutTokens(const RequestHead& head, Need need) const;

  const bool checks_host_;
  const std::vector<std::string> hosts_;
  mutable std::mutex mutex_;
  std::shared_ptr<const TokenTable> tokens_;
};

}  // namespace fleetprof
