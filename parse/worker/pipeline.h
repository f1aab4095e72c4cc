#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/time.h"

namespace fleetprof {

// Runs jobs of two steps on a pool of threads. First steps run in any order, at once. Second steps run one at a time
// within a strand, in the order of submission; strands do not wait for each other. Thread-safe.
class Pipeline {
 public:
  struct Job {
    // Counted against the limit on work in flight.
    size_t bytes = 0;
    // May be empty.
    std::function<void()> decode;
    std::function<void()> apply;
  };

  // 0 threads means one for each core that the process may use.
  explicit Pipeline(size_t threads = 0);
  // Finishes all jobs.
  ~Pipeline();

  // Blocks while too much is in flight.
  void Submit(int strand, Job job);
  // The same in two steps, for a caller that may not block for long. False if there is still no room.
  bool AwaitRoom(Nanos timeout);
  void Push(int strand, Job job);
  // Returns once every job has run and is destroyed.
  void Drain();

 private:
  struct Task {
    Job job;
    bool decoded = false;
  };
  struct Strand {
    std::deque<std::shared_ptr<Task>> tasks;
    bool applying = false;
  };

  void Run();
  // Both release the lock while the step runs, and return whether there was one.
  bool ApplyOne(std::unique_lock<std::mutex>& lock);
  bool DecodeOne(std::unique_lock<std::mutex>& lock);

  size_t capacity_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable room_;
  std::map<int, Strand> strands_;
  std::deque<std::shared_ptr<Task>> undecoded_;
  size_t bytes_in_flight_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace fleetprof
