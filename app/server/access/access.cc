#include "app/server/access/access.h"

#include "app/server/access/origin.h"
#include "base/text.h"

namespace fleetprof {
namespace {

std::vector<std::string> KnownHosts(const AccessOptions& options) {
  std::vector<std::string> names;
  for (const auto* list : {&options.allowed_hosts, &options.own_hosts}) {
    for (const std::string& host : *list) names.push_back(HostNameOf(host));
  }
  return names;
}

// Only commands with --data depend on these files, and a server must start on a full disk too.
void WarnOfLocalAccess(const absl::Status& written) {
  if (!written.ok()) LogWarning(MessageOf(written) + "; commands may need --url in place of --data");
}

}  // namespace

Access::Access(const AccessOptions& options)
    : options_(options),
      gate_(options.is_loopback || !options.allowed_hosts.empty(), KnownHosts(options), options.other_users) {}

absl::StatusOr<std::unique_ptr<Access>> Access::Open(const AccessOptions& options) {
  std::unique_ptr<Access> self(new Access(options));
  if (!options.directory.empty()) self->local_.emplace(options.directory);
  if (!options.tokens_file.empty()) FP_RETURN_IF_ERROR(self->WatchTokens());
  if (!options.certificate_file.empty()) FP_RETURN_IF_ERROR(self->WatchCertificate());
  return self;
}

absl::Status Access::WatchTokens() {
  if (local_) {
    const absl::StatusOr<std::string> token = local_->IssueToken();
    WarnOfLocalAccess(token.status());
    local_token_ = token.value_or("");
  }
  FileWatcher& watcher = tokens_watcher_.emplace(std::vector{options_.tokens_file});
  FP_RETURN_IF_ERROR(ReadTokens());
  watcher.Start([this] {
    if (const absl::Status read = ReadTokens(); !read.ok()) LogWarning(MessageOf(read) + "; keeping the old tokens");
  });
  return absl::OkStatus();
}

absl::Status Access::ReadTokens() {
  FP_ASSIGN_OR_RETURN(TokenTable tokens, TokenTable::Read(options_.tokens_file));
  const size_t count = tokens.size();
  Caller owner;
  owner.Grant(Role::kAdmin);
  if (!local_token_.empty()) tokens.Add(local_token_, owner);
  gate_.SetTokens(std::move(tokens));
  count == 0 ? LogWarning(options_.tokens_file + " has no token, so every client is refused")
             : LogInfo(fmt::format("read {} from {}", Counted(count, "token"), options_.tokens_file));
  return absl::OkStatus();
}

absl::Status Access::WatchCertificate() {
  tls_.emplace();
  FileWatcher& watcher = certificate_watcher_.emplace(std::vector{options_.certificate_file, options_.key_file});
  FP_RETURN_IF_ERROR(ReadCertificate());
  watcher.Start([this] {
    if (const absl::Status read = ReadCertificate(); !read.ok())
      LogWarning(MessageOf(read) + "; keeping the old certificate");
  });
  return absl::OkStatus();
}

absl::Status Access::ReadCertificate() {
  FP_RETURN_IF_ERROR(tls_->Load(options_.certificate_file, options_.key_file));
  if (local_) WarnOfLocalAccess(local_->PublishKey(tls_->PublicKeyPem()));
  LogInfo("read the certificate " + options_.certificate_file);
  return absl::OkStatus();
}

}  // namespace fleetprof
