#include "app/server/access/local_user.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/descriptor.h"

namespace fleetprof {
namespace {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

// Returns its port.
uint16_t CopyAddress(const SocketAddress& from, void* to) {
  if (from.any.sa_family == AF_INET) {
    std::memcpy(to, &from.v4.sin_addr, sizeof(from.v4.sin_addr));
    return from.v4.sin_port;
  }
  std::memcpy(to, &from.v6.sin6_addr, sizeof(from.v6.sin6_addr));
  return from.v6.sin6_port;
}

}  // namespace

std::optional<uid_t> UserAtOtherEnd(int socket) {
  SocketAddress own{};
  SocketAddress other{};
  socklen_t size = sizeof(own);
  if (getsockname(socket, &own.any, &size) != 0 || getpeername(socket, &other.any, &size) != 0) return std::nullopt;

  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{.header = {.nlmsg_len = sizeof(request), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            .body = {.sdiag_family = static_cast<uint8_t>(own.any.sa_family), .sdiag_protocol = IPPROTO_TCP}};
  inet_diag_sockid& wanted = request.body.id;
  wanted.idiag_sport = CopyAddress(other, wanted.idiag_src);
  wanted.idiag_dport = CopyAddress(own, wanted.idiag_dst);
  std::ranges::fill(wanted.idiag_cookie, INET_DIAG_NOCOOKIE);

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  // The kernel answers within the call that sends.
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof(request), 0) < 0 ||
      recv(kernel.get(), &reply, sizeof(reply), 0) != sizeof(reply) || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // A socket that was closed has no inode, and passes for root's. In place of one that is gone, a listener may answer.
  if (reply.body.idiag_inode == 0 || reply.body.id.idiag_dport != wanted.idiag_dport) return std::nullopt;
  return reply.body.idiag_uid;
}

bool IsInOwnGroup(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> texts{};
  if (getpwuid_r(user, &entry, texts.data(), texts.size(), &found) != 0 || found == nullptr) return false;
  std::vector<gid_t> groups(4096);
  int count = static_cast<int>(groups.size());
  if (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) return false;
  groups.resize(count);
  return std::ranges::count(groups, getegid()) != 0;
}

}  // namespace fleetprof
