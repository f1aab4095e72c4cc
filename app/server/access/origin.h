// Keeps other sites' pages away from a server that has no tokens. A browser lets any page send requests to it, and one
// whose name was made to resolve to 127.0.0.1 read the answers too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/server/transport/request_head.h"

namespace fleetprof {

// In lower case, from a URL or HOST:PORT.
std::string HostNameOf(std::string_view address);

// Whether the request is for an IP address, localhost, or one of `names`: those that nobody else can point at us.
bool IsForKnownHost(const RequestHead& head, const std::vector<std::string>& names);

// Whether a browser has sent it for another site's page. Pages on one of `names` are our own, behind a proxy.
bool IsFromOtherOrigin(const RequestHead& head, const std::vector<std::string>& names);

}  // namespace fleetprof
