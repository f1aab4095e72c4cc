#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace fleetprof {

// Calls back, on a thread of its own, within a second of a change to any of the files, also one by a rename or through
// a symbolic link. It waits until they are at rest, so that a file is not read in the middle of an edit.
class FileWatcher {
 public:
  // Notes how the files are now, so make it before reading them.
  explicit FileWatcher(std::vector<std::string> paths);

  // Does nothing if a file was a pipe, which can be read only once. Destroying the watcher waits for a running call.
  void Start(std::function<void()> on_change);

 private:
  std::string Describe() const;

  const std::vector<std::string> paths_;
  const std::string first_;
  std::jthread thread_;
};

}  // namespace fleetprof
