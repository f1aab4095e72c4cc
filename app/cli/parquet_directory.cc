#include "app/cli/parquet_directory.h"

#include <fcntl.h>
#include <sys/file.h>

#include "app/flags/command.h"
#include "base/files.h"
#include "query/fleet/tables.h"

namespace fleetprof {
namespace {

// Readers of Hive's layout skip names that start so.
constexpr std::string_view kStateFolder = "_fleetprof";
constexpr std::string_view kVersionEnding = ".version";

// None if it does not exist.
absl::StatusOr<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    paths.push_back(entry->path());
  errno = error.value();
  if (error && errno != ENOENT) return ErrnoError("list", folder);
  return paths;
}

std::filesystem::path VersionFile(const std::filesystem::path& root, const std::string& batch) {
  return root / kStateFolder / (batch + std::string(kVersionEnding));
}

}  // namespace

absl::StatusOr<ParquetDirectory> ParquetDirectory::Open(const std::filesystem::path& root,
                                                        const std::string& settings) {
  const std::filesystem::path state = root / kStateFolder;
  FP_ASSIGN_OR_RETURN(const auto entries, ListFolder(root));
  if (!entries.empty() && std::ranges::count(entries, state) == 0)
    return UsageError(fmt::format("{} has other files; give a new directory, or an earlier export", root.string()));
  FP_RETURN_IF_ERROR(MakeDirectories(state));
  ParquetDirectory opened;
  opened.root_ = root;
  opened.lock_ = Descriptor(open((state / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!opened.lock_ || flock(opened.lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? Error(Code::kUnavailable, "another export is writing to {}", root.string())
                                : ErrnoError("lock", root);
  }
  unlink((state / "partial").c_str());
  FP_ASSIGN_OR_RETURN(const auto versions, opened.ListVersions());
  if (versions.empty()) FP_RETURN_IF_ERROR(ReplaceFile(state / "settings", settings, 0666));
  FP_ASSIGN_OR_RETURN(opened.settings_, ReadFile(state / "settings"));
  return opened;
}

absl::StatusOr<std::map<std::string, std::string>> ParquetDirectory::ListVersions() const {
  FP_ASSIGN_OR_RETURN(const auto paths, ListFolder(root_ / kStateFolder));
  std::map<std::string, std::string> versions;
  for (const std::filesystem::path& path : paths) {
    if (path.extension() != kVersionEnding) continue;
    FP_ASSIGN_OR_RETURN(versions[path.stem()], ReadFile(path));
  }
  return versions;
}

absl::StatusOr<uint64_t> ParquetDirectory::Write(const std::string& directory, const std::string& name,
                                                 const Fill& fill) const {
  FP_RETURN_IF_ERROR(MakeDirectories(root_ / directory));
  FP_ASSIGN_OR_RETURN(const uint64_t bytes, WriteThenRename(root_ / kStateFolder / "partial",
                                                            root_ / directory / (name + ".parquet"), 0666, fill));
  FP_RETURN_IF_ERROR(SyncDirectory(root_ / directory));
  return bytes;
}

absl::StatusOr<uint64_t> ParquetDirectory::Replace(const std::string& batch, const std::string& version,
                                                   const std::map<std::string, Fill>& files) const {
  FP_RETURN_IF_ERROR(ReplaceFile(VersionFile(root_, batch), version.substr(0, version.find(' ')), 0666));
  uint64_t bytes = 0;
  for (const auto& [directory, fill] : files) {
    FP_ASSIGN_OR_RETURN(const uint64_t written, Write(directory, batch, fill));
    bytes += written;
  }
  for (const FleetTable& table : FleetTables()) {
    FP_ASSIGN_OR_RETURN(const auto days, ListFolder(root_ / table.name));
    for (const std::filesystem::path& day : days) {
      if (files.contains(table.name / day.filename())) continue;
      const std::filesystem::path stale = day / (batch + ".parquet");
      if (unlink(stale.c_str()) == 0) {
        FP_RETURN_IF_ERROR(SyncDirectory(day));
        rmdir(day.c_str());
      } else if (errno != ENOENT && errno != ENOTDIR) {
        return ErrnoError("remove", stale);
      }
    }
  }
  FP_RETURN_IF_ERROR(ReplaceFile(VersionFile(root_, batch), version, 0666));
  return bytes;
}

absl::Status ParquetDirectory::Remove(const std::string& batch) const {
  FP_RETURN_IF_ERROR(Replace(batch, "", {}).status());
  return unlink(VersionFile(root_, batch).c_str()) == 0 ? absl::OkStatus()
                                                        : ErrnoError("remove", VersionFile(root_, batch));
}

}  // namespace fleetprof
