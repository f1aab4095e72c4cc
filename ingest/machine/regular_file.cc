#include "ingest/machine/regular_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

namespace fleetprof {
namespace {

// `place` is a descriptor that only names the file.
std::optional<RegularFile> OpenIfRegular(const Descriptor& place) {
  RegularFile file;
  if (!place || fstat(place.get(), &file.status) != 0) return std::nullopt;
  errno = S_ISDIR(file.status.st_mode) ? EISDIR : EINVAL;
  if (!S_ISREG(file.status.st_mode)) return std::nullopt;
  // Without O_NONBLOCK, the holder of a lease could make it wait.
  file.descriptor =
      Descriptor(open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file.descriptor ? std::optional(std::move(file)) : std::nullopt;
}

}  // namespace

std::optional<RegularFile> RegularFile::Open(const std::string& path) {
  return OpenIfRegular(Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)));
}

std::optional<RegularFile> RegularFile::OpenWithin(const std::string& root, const std::string& path) {
  const Descriptor directory(open(root.c_str(), O_PATH | O_CLOEXEC | O_DIRECTORY));
  if (!directory) return std::nullopt;
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  Descriptor place(static_cast<int>(syscall(SYS_openat2, directory.get(), path.c_str(), &how, sizeof(how))));
  // Before Linux 5.6, or under a filter that does not know the call.
  if (!place && (errno == ENOSYS || errno == EPERM))
    place = Descriptor(openat(directory.get(), ("./" + path).c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
  return OpenIfRegular(place);
}

std::string RegularFile::Read(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(pread(descriptor.get(), bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

}  // namespace fleetprof
