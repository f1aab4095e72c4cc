#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace fleetprof {

// Runs jobs in the order that they came, each on the thread that fell idle last, and starts a thread only if none is
// idle. Every thread that has run keeps its stack and caches, so taking turns costs memory: with Asio's thread_pool, a
// `serve` of 140 devices had 136 threads and 98 MB after 500 requests, and with this 21 and 60 MB. Thread-safe, but for
// Join.
class ThreadPool {
 public:
  explicit ThreadPool(size_t most_threads) : most_threads_(most_threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { Join(); }

  void Post(absl::AnyInvocable<void()> job);
  // No job begins after this.
  void Stop();
  // Stops, and waits for the jobs that run.
  void Join();

 private:
  struct Sleeper {
    std::condition_variable woken;
    bool is_woken = false;
  };

  void Run();
  void WakeLast();

  const size_t most_threads_;
  std::mutex mutex_;
  std::deque<absl::AnyInvocable<void()>> jobs_;
  std::vector<Sleeper*> idle_;
  std::vector<std::thread> threads_;
  bool is_stopped_ = false;
};

}  // namespace fleetprof
