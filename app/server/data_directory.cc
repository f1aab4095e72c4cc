#include "app/server/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "store/catalog/import_notes.h"

namespace fleetprof {
namespace {

constexpr char kServerFile[] = "server.url";

constexpr char kLogNameFile[] = "log.name";
constexpr char kWorkerIdFile[] = "worker.id";
constexpr char kScratchFolder[] = ".scratch";

}  // namespace

absl::StatusOr<DataDirectory::Claim> DataDirectory::Acquire(const std::filesystem::path& path, bool create) {
  std::error_code ignored;
  if (create) {
    FP_RETURN_IF_ERROR(MakePrivateDirectory(path));
    // RocksDB takes no mode for its files.
    umask(077);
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
  std::filesystem::remove_all(path / kScratchFolder, ignored);
  return std::unique_ptr<DataDirectory>(new DataDirectory(path, lock));
}

DataDirectory::~DataDirectory() {
  std::error_code ignored;
  std::filesystem::remove(path_ / kServerFile, ignored);
  std::filesystem::remove(path_ / kScratchFolder, ignored);
  close(lock_);
}

absl::Status DataDirectory::AnnounceServer(const std::string& url) {
  return ReplaceFile(path_ / kServerFile, url + '\n', 0644);
}

absl::Status DataDirectory::BindToLog(const std::string& log) {
  const std::filesystem::path file = path_ / kLogNameFile;
  const absl::StatusOr<std::string> bound = ReadFile(file);
  if (!bound.ok() || Trim(*bound).empty()) return ReplaceFile(file, log + '\n');
  if (Trim(*bound) == log) return absl::OkStatus();
  return Error(Code::kFailedPrecondition, "{} was filled from {}, and cannot follow {}; use another --data",
               path_.string(), Trim(*bound), log);
}

absl::StatusOr<std::string> DataDirectory::WorkerId() {
  const std::filesystem::path file = path_ / kWorkerIdFile;
  if (const absl::StatusOr<std::string> kept = ReadFile(file); kept.ok() && !Trim(*kept).empty())
    return ValidUtf8(Trim(*kept));
  std::string id = RandomHex(16);
  FP_RETURN_IF_ERROR(ReplaceFile(file, id + '\n'));
  return id;
}

bool DataDirectory::HasData() const {
  std::error_code ignored;
  return std::filesystem::exists(store(), ignored) || std::filesystem::exists(log(), ignored);
}

bool DataDirectory::FollowsKafka() const {
  return ReadFile(path_ / kLogNameFile).value_or("").starts_with(kKafkaLogName);
}

absl::StatusOr<DataDirectory::Scratch> DataDirectory::MakeScratch() const {
  const std::filesystem::path folder = path_ / kScratchFolder / RandomHex(8);
  FP_RETURN_IF_ERROR(MakePrivateDirectory(folder));
  return Scratch(new std::filesystem::path(folder), [](const std::filesystem::path* made) {
    std::error_code ignored;
    std::filesystem::remove_all(*made, ignored);
    delete made;
  });
}

absl::Status DataDirectory::CopyIdentityTo(const std::filesystem::path& folder) const {
  for (const char* name : {kLogNameFile, kWorkerIdFile}) {
    const absl::StatusOr<std::string> content = ReadFile(path_ / name);
    if (absl::IsNotFound(content.status())) continue;
    FP_RETURN_IF_ERROR(content.ok() ? ReplaceFile(folder / name, *content) : content.status());
  }
  return absl::OkStatus();
}

absl::Status DataDirectory::Adopt(const std::filesystem::path& folder) {
  ImportNotes(store()).MarkUnreconciled();
  // The store last, since without one the directory is not taken for whole.
  for (const char* name : {kLogNameFile, kWorkerIdFile, "log", "store"}) {
    if (std::error_code ignored; std::filesystem::is_directory(folder / name, ignored))
      FP_RETURN_IF_ERROR(SyncDirectory(folder / name));
    if (std::rename((folder / name).c_str(), (path_ / name).c_str()) != 0 && errno != ENOENT)
      return ErrnoError("create", path_ / name);
  }
  return SyncDirectory(path_);
}

absl::StatusOr<std::filesystem::path> DataDirectory::ReplaceStore(const std::filesystem::path& replacement) {
  ImportNotes(store()).MarkUnreconciled();
  std::filesystem::path old = path_ / ("store.damaged-" + RandomHex(4));
  if (std::rename(replacement.c_str(), old.c_str()) != 0) return ErrnoError("create", old);
  if (renameat2(AT_FDCWD, old.c_str(), AT_FDCWD, store().c_str(), RENAME_EXCHANGE) != 0) {
    return Within(fmt::format("put {} in its place yourself", old.string()), ErrnoError("replace", store()));
  }
  FP_RETURN_IF_ERROR(SyncDirectory(path_));
  return old;
}

}  // namespace fleetprof
