#include "ingest/agent/host/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/files.h"

namespace fleetprof::agent {

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Spawn(std::vector<std::string> command, Pipe pipe) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoError("run", command[0]);
  const bool is_input = pipe == Pipe::kInput;
  Descriptor ours(ends[is_input ? 1 : 0]);
  const Descriptor theirs(ends[is_input ? 0 : 1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, is_input ? STDOUT_FILENO : STDIN_FILENO, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), is_input ? STDIN_FILENO : STDOUT_FILENO);
  // The agent blocks the signals that it waits for and ignores some others, which a child would inherit.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  for (const int ignored : {SIGPIPE, SIGUSR1, SIGUSR2}) sigaddset(&signals, ignored);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return ErrnoError("run", command[0]);
  return std::unique_ptr<ChildProcess>(new ChildProcess(pid, std::move(ours)));
}

ChildProcess::~ChildProcess() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool ChildProcess::Read(Nanos timeout, size_t max_bytes, std::string& output) {
  const Nanos deadline = SteadyNow() + timeout;
  std::array<char, 16384> piece{};
  while (output.size() < max_bytes) {
    pollfd wanted{output_.get(), POLLIN, 0};
    if (poll(&wanted, 1, static_cast<int>(std::max<Nanos>(deadline - SteadyNow(), 0) / kMillisecond)) <= 0) break;
    const ssize_t size = read(output_.get(), piece.data(), piece.size());
    if (size <= 0) return false;
    output.append(piece.data(), size);
  }
  return true;
}

}  // namespace fleetprof::agent
