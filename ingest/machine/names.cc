#include "ingest/machine/names.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "proto/support/files.h"
#include "proto/support/text.h"
#include "proto/support/text_map.h"

namespace fleetprof {
namespace {

std::vector<std::filesystem::path> RunDirectories() {
  if (const char* chosen = std::getenv("FLEETPROF_RUN_DIR")) return {chosen};
  std::vector<std::filesystem::path> directories = {"/run/fleetprof"};
  if (const char* own = std::getenv("XDG_RUNTIME_DIR")) directories.push_back(std::filesystem::path(own) / "fleetprof");
  return directories;
}

}  // namespace

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 && name[0] != '\0' ? Printable(name.data()) : "unnamed";
}

std::string BootId(const std::string& root) {
  return Printable(Trim(ReadFile(root + "/proc/sys/kernel/random/boot_id").value_or("")).substr(0, 36));
}

void AnnounceDeviceName(const std::string& name) {
  for (const std::filesystem::path& directory : RunDirectories()) {
    if (!MakeDirectories(directory).ok() || !ReplaceFile(directory / "device", name + '\n').ok()) continue;
    // Held until the process ends.
    const std::string lock = directory / fmt::format("{:016x}.lock", TextHash()(name));
    if (flock(open(lock.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644), LOCK_EX | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK) {
      LogWarning(fmt::format(
          "another agent is profiling this machine as {}; if both send to one log, samples count twice", name));
    }
    return;
  }
}

std::string AnnouncedDeviceName() {
  for (const std::filesystem::path& directory : RunDirectories()) {
    const std::string text = ReadFile(directory / "device").value_or("");
    if (!Trim(text).empty()) return std::string(Trim(text));
  }
  return HostName();
}

}  // namespace fleetprof
