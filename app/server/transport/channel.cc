#include "app/server/transport/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace fleetprof {
namespace {

Channel::Step AfterSystemCall(ssize_t result, Channel::State wait) {
  if (result > 0) return {Channel::State::kMoved, static_cast<size_t>(result)};
  return {result < 0 && (errno == EAGAIN || errno == EINTR) ? wait : Channel::State::kEnded};
}

}  // namespace

Channel::Step Channel::Read(std::span<char> buffer) {
  if (tls_ != nullptr) {
    if (const Step begun = Begin(); begun.state != State::kMoved) return begun;
  }
  if (!session_) return AfterSystemCall(recv(socket_, buffer.data(), buffer.size(), 0), State::kAwaitReadable);
  ERR_clear_error();
  return AfterTls(SSL_read(session_.get(), buffer.data(), static_cast<int>(buffer.size())));
}

Channel::Step Channel::Write(std::string_view bytes) {
  if (!session_) return AfterSystemCall(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), State::kAwaitWritable);
  ERR_clear_error();
  return AfterTls(SSL_write(session_.get(), bytes.data(), static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX))));
}

Channel::Step Channel::Begin() {
  char first = 0;
  const Step peeked = AfterSystemCall(recv(socket_, &first, 1, MSG_PEEK), State::kAwaitReadable);
  if (peeked.state != State::kMoved) return peeked;
  lacks_tls_ = first != SSL3_RT_HANDSHAKE;
  if (!lacks_tls_) session_ = tls_->Accept(socket_);
  if (!lacks_tls_ && !session_) return {State::kTlsFailed};
  tls_ = nullptr;
  return peeked;
}

Channel::Step Channel::AfterTls(int result) {
  switch (SSL_get_error(session_.get(), result)) {
    case SSL_ERROR_NONE: return {State::kMoved, static_cast<size_t>(result)};
    case SSL_ERROR_WANT_READ: return {State::kAwaitReadable};
    case SSL_ERROR_WANT_WRITE: return {State::kAwaitWritable};
    case SSL_ERROR_SSL: return {State::kTlsFailed};
    default: return {State::kEnded};
  }
}

void Channel::EndWriting() {
  if (session_) SSL_shutdown(session_.get());
  session_.reset();
  shutdown(socket_, SHUT_WR);
}

bool Channel::is_abandoned() const {
  pollfd watched{.fd = socket_, .events = POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace fleetprof
