#include "app/server/transport/tls_identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "base/files.h"

namespace fleetprof {
namespace {

absl::Status Unusable(const std::string& path, std::string_view wanted) {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return Error(Code::kInvalidArgument, "{} is not {}: {}", path, wanted,
               reason == nullptr ? "OpenSSL refuses it" : reason);
}

}  // namespace

absl::Status TlsIdentity::Load(const std::string& certificate_file, const std::string& key_file) {
  for (const std::string& path : {certificate_file, key_file}) {
    if (access(path.c_str(), R_OK) != 0) return ErrnoError("read", path);
  }
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = owned.get();
  if (context == nullptr) return absl::InternalError("OpenSSL cannot be set up");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // HTTP has its own framing, so a missing close_notify hides no cut.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  // An idle connection then has no buffers. Sessions resume by tickets, which cost the server no memory.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Or it would ask the terminal for a passphrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1)
    return Unusable(certificate_file, "a usable certificate in PEM");
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return Unusable(key_file, "the certificate's key, in PEM and without a passphrase");
  if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0)
    LogWarning(certificate_file + " has expired, so clients will refuse it");
  const std::lock_guard lock(mutex_);
  context_ = std::move(owned);
  return absl::OkStatus();
}

TlsSession TlsIdentity::Accept(int socket) const {
  const std::lock_guard lock(mutex_);
  TlsSession session(SSL_new(context_.get()), SSL_free);
  if (session && SSL_set_fd(session.get(), socket) != 1) session.reset();
  if (session) SSL_set_accept_state(session.get());
  return session;
}

std::string TlsIdentity::PublicKeyPem() const {
  const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
  const std::lock_guard lock(mutex_);
  FP_CHECK(memory && PEM_write_bio_PUBKEY(memory.get(), SSL_CTX_get0_privatekey(context_.get())) == 1);
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &data);
  return {data, size};
}

}  // namespace fleetprof
