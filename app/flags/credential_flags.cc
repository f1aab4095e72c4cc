#include "app/flags/credential_flags.h"

namespace fleetprof {

Flags CredentialFlags() {
  return {{"token-file", "FILE", "Holds the token to show to the servers and workers that are called."},
          {"ca-file", "FILE", "For HTTPS: trust these authorities, not the system's."}};
}

absl::StatusOr<HttpCredentials> ReadCredentials(const Arguments& arguments) {
  absl::StatusOr<HttpCredentials> credentials =
      HttpCredentials::Read(arguments.Text("token-file"), arguments.Text("ca-file"));
  FP_RETURN_IF_ERROR(UsageError(credentials.status()));
  return credentials;
}

}  // namespace fleetprof
