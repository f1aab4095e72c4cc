#include "query/fleet/engine_channel.h"

#include <sys/socket.h>

#include "base/big_endian.h"

namespace fleetprof {
namespace {

constexpr size_t kLengthBytes = 4;

bool ReceiveExactly(int socket, std::string& bytes) {
  for (size_t have = 0; have < bytes.size();) {
    const ssize_t more = recv(socket, bytes.data() + have, bytes.size() - have, MSG_WAITALL);
    if (more == 0 || (more < 0 && errno != EINTR)) return false;
    have += std::max<ssize_t>(more, 0);
  }
  return true;
}

}  // namespace

bool EngineChannel::Send(const google::protobuf::MessageLite& message) const {
  std::string bytes = BigEndian(message.ByteSizeLong(), kLengthBytes);
  if (!message.AppendToString(&bytes)) return false;
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

bool EngineChannel::Receive(google::protobuf::MessageLite& message) const {
  std::string bytes(kLengthBytes, '\0');
  if (!ReceiveExactly(socket_.get(), bytes)) return false;
  bytes.resize(FromBigEndian(bytes));
  return ReceiveExactly(socket_.get(), bytes) && message.ParseFromString(bytes);
}

}  // namespace fleetprof
