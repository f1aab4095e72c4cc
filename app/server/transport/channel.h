#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "app/server/transport/tls_identity.h"

namespace fleetprof {

// The bytes of a connection, plain or through TLS. No call blocks. It drives OpenSSL on the socket itself, since
// Asio's TLS stream keeps its buffers while idle: 3,000 agents' connections take 235 MB with it, and 57 MB with this.
// So Connection feeds Beast's parser by hand too. For one thread.
class Channel {
 public:
  enum class State : uint8_t { kMoved, kAwaitReadable, kAwaitWritable, kEnded, kTlsFailed };
  struct Step {
    State state;
    // Over 0 if it is kMoved.
    size_t bytes = 0;
  };

  // The socket is non-blocking. It and `tls`, which is null for plain HTTP, must outlive the calls.
  Channel(int socket, const TlsIdentity* tls) : socket_(socket), tls_(tls) {}

  Step Read(std::span<char> buffer);
  // After a wait, call it again with the same bytes.
  Step Write(std::string_view bytes);
  // From then on, Read gives raw bytes, which are good only for dropping.
  void EndWriting();

  // Whether the client has spoken plain HTTP where TLS is expected. Bytes then pass as they are, so that it can be
  // told.
  bool lacks_tls() const { return lacks_tls_; }
  // Whether the client has closed its end, whatever it has left unread.
  bool is_abandoned() const;

 private:
  Step Begin();
  Step AfterTls(int result);

  const int socket_;
  // Null once the first byte has come.
  const TlsIdentity* tls_;
  TlsSession session_{nullptr, nullptr};
  bool lacks_tls_ = false;
};

}  // namespace fleetprof
