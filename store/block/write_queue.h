#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace fleetprof {

// Runs the coding and writing of blocks on a thread of its own, in order. Thread-safe.
class WriteQueue {
 public:
  explicit WriteQueue(size_t capacity_bytes) : capacity_bytes_(capacity_bytes), thread_([this] { Run(); }) {}
  // Finishes what is queued.
  ~WriteQueue();

  // Blocks while the queued jobs hold more memory than the capacity.
  void Push(size_t bytes, std::function<void()> job);

 private:
  void Run();

  const size_t capacity_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<size_t, std::function<void()>>> jobs_;
  size_t bytes_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace fleetprof
