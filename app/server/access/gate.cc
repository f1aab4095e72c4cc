#include "app/server/access/gate.h"

#include <strings.h>

#include "app/server/access/origin.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

std::string_view BearerOf(std::string_view authorization) {
  const std::string scheme(TakeUntil(authorization, ' '));
  return strcasecmp(scheme.c_str(), "Bearer") == 0 ? Trim(authorization) : "";
}

Role RoleFor(Need need) {
  if (need == Need::kIngest) return Role::kIngest;
  return need == Need::kRead ? Role::kRead : Role::kAdmin;
}

}  // namespace

void Gate::SetTokens(TokenTable tokens) {
  auto fresh = std::make_shared<const TokenTable>(std::move(tokens));
  const std::lock_guard lock(mutex_);
  tokens_.swap(fresh);
}

std::variant<Caller, Refusal> Gate::Admit(const RequestHead& head, Need need) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const TokenTable> tokens = tokens_;
  lock.unlock();
  // A browser never adds a bearer token by itself, so with tokens, the origin does not matter.
  if (!tokens) return AdmitWithoutTokens(head, need);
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

std::variant<Caller, Refusal> Gate::AdmitWithoutTokens(const RequestHead& head, Need need) const {
  if (checks_host_ && !IsForKnownHost(head, hosts_)) {
    return Refusal{
        refusals::kOtherHost,
        "without tokens, this server answers only to its own names; for another, start it with --allow-host NAME"};
  }
  const bool is_foreign = IsFromOtherOrigin(head, hosts_);
  // Other sites may link to the page.
  if (is_foreign && need != Need::kNothing)
    return Refusal{refusals::kOtherOrigin, "a page from another origin may not use this server"};
  Caller caller;
  if (!is_foreign) caller.Grant(Role::kAdmin);
  return caller;
}

}  // namespace fleetprof
