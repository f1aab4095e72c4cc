#include "app/server/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "proto/support/files.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

constexpr char kServerFile[] = "server.url";

}  // namespace

absl::StatusOr<DataDirectory::Claim> DataDirectory::Acquire(const std::filesystem::path& path, bool create) {
  std::error_code ignored;
  if (create) {
    FP_RETURN_IF_ERROR(MakeDirectories(path));
  } else if (!std::filesystem::exists(path / "store", ignored)) {
    return Error(Code::kNotFound, "there is no store in {}; fleetprof import or serve makes one", path.string());
  }
  // The directory itself is locked, which also works where it cannot be written.
  const int lock = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return ErrnoError("open", path);
  for (int tries = 0; flock(lock, LOCK_EX | LOCK_NB) != 0; ++tries) {
    const absl::Status failure = errno == EWOULDBLOCK ? absl::OkStatus() : ErrnoError("lock", path);
    const absl::StatusOr<std::string> url = ReadFile(path / kServerFile);
    if (!failure.ok() || url.ok()) close(lock);
    FP_RETURN_IF_ERROR(failure);
    if (url.ok()) return HeldByServer{std::string(Trim(*url))};
    if (tries == 40) LogInfo(fmt::format("waiting for another fleetprof command to finish with {}", path.string()));
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  }
  // Left by a server that was killed.
  std::filesystem::remove(path / kServerFile, ignored);
  return std::unique_ptr<DataDirectory>(new DataDirectory(path, lock));
}

DataDirectory::~DataDirectory() {
  std::error_code ignored;
  std::filesystem::remove(path_ / kServerFile, ignored);
  close(lock_);
}

absl::Status DataDirectory::AnnounceServer(const std::string& url) {
  return ReplaceFile(path_ / kServerFile, url + '\n');
}

absl::Status DataDirectory::BindToLog(const std::string& log) {
  const std::filesystem::path file = path_ / "log.name";
  const absl::StatusOr<std::string> bound = ReadFile(file);
  if (!bound.ok() || Trim(*bound).empty()) return ReplaceFile(file, log + '\n');
  if (Trim(*bound) == log) return absl::OkStatus();
  return Error(Code::kFailedPrecondition, "{} was filled from {}, and cannot follow {}; use another --data",
               path_.string(), Trim(*bound), log);
}

absl::StatusOr<std::string> DataDirectory::WorkerId() {
  const std::filesystem::path file = path_ / "worker.id";
  if (const absl::StatusOr<std::string> kept = ReadFile(file); kept.ok() && !Trim(*kept).empty())
    return ValidUtf8(Trim(*kept));
  std::string id = RandomHex(16);
  FP_RETURN_IF_ERROR(ReplaceFile(file, id + '\n'));
  return id;
}

}  // namespace fleetprof
