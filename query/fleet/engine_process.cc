#include "query/fleet/engine_process.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <condition_variable>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr unsigned kMostEngineThreads = 16;
constexpr auto kWatchInterval = std::chrono::milliseconds(20);

}  // namespace

absl::StatusOr<std::unique_ptr<EngineProcess>> EngineProcess::Start(uint64_t memory_bytes) {
  std::unique_ptr<EngineProcess> engine(new EngineProcess());
  const int threads = static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, kMostEngineThreads));
  const int end = kFirstEngineChannel + 1 + threads;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  std::vector<Descriptor> its_ends;
  for (int number = kFirstEngineChannel; number < end; ++number) {
    std::array<int, 2> pair{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) return ErrnoError("create", "a socket");
    engine->channels_.emplace_back(Descriptor(pair[0]));
    // Above all the numbers that they will take.
    its_ends.emplace_back(fcntl(Descriptor(pair[1]).get(), F_DUPFD_CLOEXEC, end));
    if (!its_ends.back()) return ErrnoError("create", "a socket");
    posix_spawn_file_actions_adddup2(&actions, its_ends.back().get(), number);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);

  std::error_code ignored;
  engine->spill_directory_ = std::filesystem::temp_directory_path(ignored) / ("fleetprof-sql-" + RandomHex(16));
  std::array<std::string, 4> words = {
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("fleetprof-sql"),
      std::to_string(threads), std::to_string(memory_bytes), engine->spill_directory_};
  std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  // The environment may have tokens.
  std::array<char*, 1> environment = {nullptr};
  errno = posix_spawn(&engine->pid_, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  if (errno != 0) return absl::UnavailableError(MessageOf(ErrnoError("start", words[0])));
  return engine;
}

EngineProcess::~EngineProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  std::error_code ignored;
  std::filesystem::remove_all(spill_directory_, ignored);
}

uint64_t EngineProcess::MeasureMemory() const {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t of_files = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid_)) >> size >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

void EngineProcess::Kill(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  reason_.Update(reason);
  kill(pid_, SIGKILL);
}

absl::Status EngineProcess::WhyItEnded() const {
  const std::lock_guard lock(mutex_);
  return reason_.ok() ? absl::InternalError("fleetprof-sql has crashed, or the system has killed it") : reason_;
}

absl::StatusOr<std::unique_ptr<EngineProcess>> EnginePool::Take() {
  if (const std::lock_guard lock(mutex_); spare_ && spare_->MeasureMemory() != 0) return std::move(spare_);
  return EngineProcess::Start(memory_bytes_);
}

void EnginePool::StartSpare() {
  const std::lock_guard lock(mutex_);
  if (!keeps_spare_ || (spare_ && spare_->MeasureMemory() != 0)) return;
  spare_ = EngineProcess::Start(memory_bytes_).value_or(nullptr);
}

void EnginePool::Watch(EngineProcess& engine, const Watchdog& watchdog, const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
    if (const absl::Status verdict = watchdog.Check(); !verdict.ok()) engine.Kill(verdict);
    const uint64_t own = used_[&engine] = engine.MeasureMemory();
    uint64_t total = 0;
    uint64_t most = 0;
    for (const auto& [other, bytes] : used_) {
      total += bytes;
      most = std::max(most, bytes);
    }
    if (total <= memory_bytes_ || own < most) continue;
    engine.Kill(Error(Code::kResourceExhausted,
                      "the fleet queries that run need over {} MiB of memory (--sql-memory-mb)", memory_bytes_ >> 20));
  }
  used_.erase(&engine);
}

}  // namespace fleetprof
