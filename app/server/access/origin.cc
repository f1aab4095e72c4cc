#include "app/server/access/origin.h"

#include <arpa/inet.h>

#include <algorithm>

namespace fleetprof {
namespace {

// HOST:PORT, in lower case.
std::string AuthorityOf(std::string_view address) {
  if (const size_t scheme = address.find("://"); scheme != std::string_view::npos) address.remove_prefix(scheme + 3);
  std::string authority(address.substr(0, address.find('/')));
  std::ranges::transform(authority, authority.begin(), [](unsigned char c) { return std::tolower(c); });
  return authority;
}

bool IsIpAddress(const std::string& host) {
  in6_addr ignored{};
  return inet_pton(AF_INET, host.c_str(), &ignored) == 1 || inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

bool IsLocalName(const std::string& host) { return host == "localhost" || host.ends_with(".localhost"); }

}  // namespace

std::string HostNameOf(std::string_view address) {
  const std::string authority = AuthorityOf(address);
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

bool IsForKnownHost(const RequestHead& head, const std::vector<std::string>& names) {
  const std::string host = HostNameOf(head.host);
  // Every browser sends the header.
  return head.host.empty() || IsIpAddress(host) || IsLocalName(host) || std::ranges::count(names, host) != 0;
}

bool IsFromOtherOrigin(const RequestHead& head, const std::vector<std::string>& names) {
  // "none" is the user's own doing. "same-site" is not enough, since it covers every port.
  if (!head.fetch_site.empty()) return head.fetch_site != "same-origin" && head.fetch_site != "none";
  // Browsers leave that header out on plain HTTP to other machines.
  if (head.origin.empty() || AuthorityOf(head.origin) == AuthorityOf(head.host)) return false;
  const std::string page = HostNameOf(head.origin);
  // Another port of the name that was asked for is another origin, and no proxy.
  return page == HostNameOf(head.host) || IsIpAddress(page) || IsLocalName(page) ||
         std::ranges::count(names, page) == 0;
}

}  // namespace fleetprof
