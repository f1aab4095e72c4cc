#include "app/server/access/local_access.h"

#include <fcntl.h>
#include <openssl/rand.h>

#include <array>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr char kLocalTokenFile[] = "server.token";
constexpr char kLocalKeyFile[] = "server.pub";

}  // namespace

LocalAccess::LocalAccess(std::filesystem::path directory) : directory_(std::move(directory)) { RemoveFiles(); }

void LocalAccess::RemoveFiles() {
  for (const char* name : {kLocalTokenFile, kLocalKeyFile}) unlink((directory_ / name).c_str());
}

absl::StatusOr<std::string> LocalAccess::IssueToken() {
  std::array<char, 32> random{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), random.size()) != 1)
    return absl::InternalError("OpenSSL has no random numbers");
  std::string token = Hex({random.data(), random.size()});
  const std::filesystem::path path = directory_ / kLocalTokenFile;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !file.WriteAt(0, token + '\n')) return ErrnoError("write", path);
  return token;
}

absl::Status LocalAccess::PublishKey(const std::string& pem) {
  return ReplaceFile(directory_ / kLocalKeyFile, pem, 0644);
}

HttpCredentials LocalAccess::Read(const std::filesystem::path& directory) {
  HttpCredentials credentials{.token = TokenFile::Open(directory / kLocalTokenFile).value_or(nullptr)};
  if (const std::filesystem::path key = directory / kLocalKeyFile; access(key.c_str(), R_OK) == 0)
    credentials.server_key_file = key;
  return credentials;
}

}  // namespace fleetprof
