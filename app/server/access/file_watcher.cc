#include "app/server/access/file_watcher.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>

namespace fleetprof {

FileWatcher::FileWatcher(std::vector<std::string> paths) : paths_(std::move(paths)), first_(Describe()) {}

void FileWatcher::Start(std::function<void()> on_change) {
  std::error_code ignored;
  if (!std::ranges::all_of(paths_, [&](const auto& path) { return std::filesystem::is_regular_file(path, ignored); }))
    return;
  thread_ = std::jthread([this, on_change = std::move(on_change)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    std::string reported = first_;
    std::string before = first_;
    while (!never.wait_for(lock, stop, std::chrono::milliseconds(400), [&] { return stop.stop_requested(); })) {
      const std::string now = Describe();
      if (std::exchange(before, now) == now && std::exchange(reported, now) != now) on_change();
    }
  });
}

std::string FileWatcher::Describe() const {
  std::string description;
  for (const std::string& path : paths_) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) status = {};
    description +=
        fmt::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return description;
}

}  // namespace fleetprof
