// Debian's OpenSSL and libcurl look for trusted authorities where Debian keeps them. The linker's --wrap sends both
// here, to look where this machine does.
#include <curl/curl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

static const char* const kBundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo, Yocto
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL and its kin, Amazon Linux, openEuler
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",
};

const char* __wrap_X509_get_default_cert_file(void) {
  const char* chosen = getenv("SSL_CERT_FILE");
  if (chosen != NULL && *chosen != '\0') return chosen;
  for (size_t i = 0; i < sizeof(kBundles) / sizeof(*kBundles); ++i) {
    if (access(kBundles[i], R_OK) == 0) return kBundles[i];
  }
  return kBundles[0];
}

void __real_curl_easy_reset(CURL* curl);

// Every request starts with this, and sets --ca-file afterwards.
void __wrap_curl_easy_reset(CURL* curl) {
  __real_curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_CAINFO, __wrap_X509_get_default_cert_file());
  // The default would offer a SOCKS proxy Kerberos, which is left out.
  curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
}

// The machine's openssl.cnf is for its own OpenSSL, and may name modules that this one cannot load.
__attribute__((constructor)) static void IgnoreOpensslConfig(void) {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}
