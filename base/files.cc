#include "base/files.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/descriptor.h"

namespace fleetprof {
namespace {

struct CloseFile {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, CloseFile>;

}  // namespace

absl::Status ErrnoError(std::string_view action, const std::filesystem::path& path) {
  const int error = errno;
  return Error(error == ENOENT ? Code::kNotFound : Code::kUnavailable, "cannot {} {}: {}", action, path.string(),
               std::generic_category().message(error));
}

absl::Status MakeDirectories(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return Error(Code::kUnavailable, "cannot create {}: {}", directory.string(), error.message());
  return absl::OkStatus();
}

absl::Status MakePrivateDirectory(const std::filesystem::path& directory) {
  if (std::error_code ignored; std::filesystem::is_directory(directory, ignored)) return absl::OkStatus();
  return KeepDirectoryPrivate(directory);
}

absl::Status KeepDirectoryPrivate(const std::filesystem::path& directory) {
  FP_RETURN_IF_ERROR(MakeDirectories(directory));
  // Only its owner may, and some file systems have no modes.
  return chmod(directory.c_str(), 0700) == 0 || errno == EPERM ? absl::OkStatus() : ErrnoError("protect", directory);
}

absl::Status SyncDirectory(const std::filesystem::path& directory) {
  const Descriptor folder(open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && fsync(folder.get()) == 0 ? absl::OkStatus() : ErrnoError("write", directory);
}

uint64_t DirectorySize(const std::filesystem::path& directory) {
  uint64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator it(directory, error), end; !error && it != end; it.increment(error)) {
    std::error_code vanished;
    const uint64_t size = it->file_size(vanished);
    if (!vanished) total += size;
  }
  return total;
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) return ErrnoError("open", path);
  std::string content;
  std::string piece(4096, '\0');
  while (const size_t size = std::fread(piece.data(), 1, piece.size(), file.get())) content.append(piece, 0, size);
  if (std::ferror(file.get()) != 0) return ErrnoError("read", path);
  return content;
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view content, mode_t mode) {
  const std::string temporary = path.string() + ".new";
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  // Whatever the umask.
  if (file) fchmod(file.get(), mode);
  if (!file || !file.WriteAt(0, content) || fsync(file.get()) != 0 || std::rename(temporary.c_str(), path.c_str()) != 0)
    return ErrnoError("write", path);
  return SyncDirectory(path.parent_path());
}

absl::StatusOr<uint64_t> WriteThenRename(const std::string& partial, const std::string& path, mode_t mode,
                                         const FileFiller& fill) {
  Descriptor file;
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  uint64_t size = 0;
  // It is made at the first byte, so that Ctrl-C while the server works leaves nothing.
  const auto write = [&](std::string_view bytes) {
    if (!file) file = Descriptor(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    const bool is_written = file && file.WriteAt(std::exchange(size, size + bytes.size()), bytes);
    return is_written ? absl::OkStatus() : ErrnoError("write", path);
  };
  FP_RETURN_IF_ERROR(fill(write));
  FP_RETURN_IF_ERROR(write(""));
  if (fsync(file.get()) != 0) return ErrnoError("write", path);
  if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError("replace", path);
  return size;
}

}  // namespace fleetprof
