#include "app/server/access/gate.h"

#include <strings.h>
#include <unistd.h>

#include "app/server/access/local_user.h"
#include "app/server/access/origin.h"
#include "base/text.h"

namespace fleetprof {
namespace {

std::string_view BearerOf(std::string_view authorization) {
  const std::string scheme(TakeUntil(authorization, ' '));
  return strcasecmp(scheme.c_str(), "Bearer") == 0 ? Trim(authorization) : "";
}

Role RoleFor(Need need) {
  if (need == Need::kIngest) return Role::kIngest;
  return need == Need::kRead || need == Need::kScrape ? Role::kRead : Role::kAdmin;
}

}  // namespace

void Gate::SetTokens(TokenTable tokens) {
  auto fresh = std::make_shared<const TokenTable>(std::move(tokens));
  const std::lock_guard lock(mutex_);
  tokens_.swap(fresh);
}

std::vector<std::string> Gate::DigestsOfReaders() const {
  const std::lock_guard lock(mutex_);
  return tokens_ ? tokens_->DigestsOf(Role::kRead) : std::vector<std::string>();
}

std::variant<Caller, Refusal> Gate::Admit(const RequestHead& head, Need need, Peer& peer) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const TokenTable> tokens = tokens_;
  lock.unlock();
  // A browser never adds a bearer token by itself, so with tokens, the origin does not matter.
  if (!tokens) return AdmitWithoutTokens(head, need, peer);
  const std::string_view token = BearerOf(head.authorization);
  const std::optional<Caller> caller = tokens->Find(token);
  if (need == Need::kNothing) return caller.value_or(Caller());
  if (token.empty()) {
    return Refusal{refusals::kNoToken,
                   "this server needs a token: give --token-file, or the header Authorization: Bearer TOKEN"};
  }
  if (!caller) return Refusal{refusals::kWrongToken, "this server does not know the token"};
  if (need == Need::kAnyToken || caller->Has(RoleFor(need))) return *caller;
  return Refusal{refusals::kWrongRole, fmt::format("this needs a token with the role {}", NameOf(RoleFor(need)))};
}

std::variant<Caller, Refusal> Gate::AdmitWithoutTokens(const RequestHead& head, Need need, Peer& peer) const {
  if (checks_host_ && !IsForKnownHost(head, hosts_)) {
    return Refusal{
        refusals::kOtherHost,
        "without tokens, this server answers only to its own names; for another, start it with --allow-host NAME"};
  }
  const bool is_foreign = IsFromOtherOrigin(head, hosts_);
  // Other sites may link to the page.
  if (is_foreign && need != Need::kNothing)
    return Refusal{refusals::kOtherOrigin, "a page from another origin may not use this server"};
  if (is_foreign) return Caller();
  if (!peer.user) peer.user = UserOf(peer.socket);
  const bool is_for_all = need == Need::kNothing || need == Need::kAnyToken || need == Need::kScrape;
  if (is_for_all || peer.user->Has(RoleFor(need))) return *peer.user;
  return Refusal{refusals::kOtherUser, need == Need::kRead
                                           ? "without tokens, only root and the members of the server's group may read"
                                           : "without tokens, only root and the user who runs the server may do this"};
}

Caller Gate::UserOf(int socket) const {
  const std::optional<uid_t> user = others_ == OtherUsers::kAreAdmins ? geteuid() : UserAtOtherEnd(socket);
  Caller caller{.identity = user ? fmt::format("user {}", *user) : "unknown user"};
  caller.Grant(user == 0 || user == geteuid() ? Role::kAdmin : Role::kIngest);
  if (others_ == OtherUsers::kSendAndRead || (!caller.Has(Role::kRead) && user && IsInOwnGroup(*user)))
    caller.Grant(Role::kRead);
  return caller;
}

}  // namespace fleetprof
