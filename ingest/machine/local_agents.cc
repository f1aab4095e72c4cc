#include "ingest/machine/local_agents.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof {
namespace {

constexpr std::string_view kAgentEnding = ".agent";

std::vector<std::filesystem::path> RunDirectories() {
  if (const char* chosen = std::getenv("FLEETPROF_RUN_DIR")) return {chosen};
  std::vector<std::filesystem::path> directories = {"/run/fleetprof"};
  if (const char* own = std::getenv("XDG_RUNTIME_DIR")) directories.push_back(std::filesystem::path(own) / "fleetprof");
  return directories;
}

struct ListedAgent {
  LocalAgent agent;
  bool is_running = false;
};

// An agent holds a lock for writing, which a user who can only read its file cannot feign.
bool IsLockedForWriting(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Those that run come first.
std::vector<ListedAgent> ListAgents() {
  std::vector<ListedAgent> listed;
  for (const std::filesystem::path& directory : RunDirectories()) {
    for (const std::string& name : ListDirectory(directory)) {
      const std::string text = name.ends_with(kAgentEnding) ? ReadFile(directory / name).value_or("") : "";
      std::string_view rest = text;
      const auto line = [&] { return std::string(TakeUntil(rest, '\n')); };
      if (!text.empty()) listed.push_back({{line(), line(), line(), line()}, IsLockedForWriting(directory / name)});
    }
  }
  std::ranges::stable_partition(listed, &ListedAgent::is_running);
  return listed;
}

absl::Status CheckIsOnlyOne(const LocalAgent& agent) {
  for (const auto& [other, is_running] : ListAgents()) {
    if (!is_running || other != LocalAgent{other.destination, agent.device, agent.machine_id, agent.boot_id}) continue;
    if (other.destination == agent.destination) {
      return Error(Code::kAlreadyExists,
                   "another agent already sends this machine there as {}, and it would count twice", agent.device);
    }
    LogWarning(fmt::format("another agent sends this machine to {}; if that is the same installation, it counts twice",
                           other.destination));
  }
  return absl::OkStatus();
}

Descriptor WriteAndLock(const std::filesystem::path& directory, const LocalAgent& agent) {
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}\n", agent.destination, agent.device, agent.machine_id, agent.boot_id);
  const std::string path = directory / fmt::format("{:016x}{}", XXH3_64bits(text.data(), text.size()), kAgentEnding);
  unlink(path.c_str());
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (file && fcntl(file.get(), F_OFD_SETLK, &lock) == 0 && file.WriteAt(0, text)) fchmod(file.get(), 0644);
  return file;
}

}  // namespace

absl::StatusOr<Descriptor> RegisterAgent(const LocalAgent& agent) {
  for (const std::filesystem::path& directory : RunDirectories()) {
    // Every user's programs must find the name, whatever the umask.
    if (std::error_code ignored; std::filesystem::create_directories(directory, ignored))
      chmod(directory.c_str(), 0755);
    // Agents that start at once take turns.
    const Descriptor turn(open((directory / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (!turn || flock(turn.get(), LOCK_EX) != 0) continue;
    FP_RETURN_IF_ERROR(CheckIsOnlyOne(agent));
    return WriteAndLock(directory, agent);
  }
  FP_RETURN_IF_ERROR(CheckIsOnlyOne(agent));
  return Descriptor();
}

std::optional<LocalAgent> FindAgentFor(const std::string& destination) {
  const std::vector<ListedAgent> listed = ListAgents();
  const auto same =
      std::ranges::find(listed, destination, [](const ListedAgent& each) { return each.agent.destination; });
  if (same != listed.end()) return same->agent;
  const auto way_of = [](std::string_view name) { return TakeUntil(name, ' '); };
  const bool is_only_one = listed.size() == 1 || std::ranges::count_if(listed, &ListedAgent::is_running) == 1;
  if (is_only_one && way_of(listed[0].agent.destination) != way_of(destination)) return listed[0].agent;
  return std::nullopt;
}

}  // namespace fleetprof
