#pragma once

#include <map>

#include "app/server/router.h"
#include "app/server/transport/thread_pool.h"

namespace fleetprof {

// The threads that run routes, and how many requests may wait for them. For the I/O thread.
class Lanes {
 public:
  bool IsFull(Lane lane) { return Of(lane).requests >= ThreadsOf(lane) + QueueOf(lane); }
  size_t Waiting(Lane lane) { return std::max(Of(lane).requests, ThreadsOf(lane)) - ThreadsOf(lane); }

  // Whether requests of some lane have waited for that long, and none has finished meanwhile.
  bool IsStalled(Nanos patience) {
    return std::ranges::any_of(lanes_, [&](const auto& each) {
      return Waiting(each.first) != 0 && SteadyNow() - each.second.last_move > patience;
    });
  }

  // The request counts until Finish.
  void Start(Lane lane, absl::AnyInvocable<void()> work) {
    if (Waiting(lane) == 0) Of(lane).last_move = SteadyNow();
    ++Of(lane).requests;
    Of(lane).pool.Post(std::move(work));
  }
  void Finish(Lane lane) {
    --Of(lane).requests;
    Of(lane).last_move = SteadyNow();
  }

  // Waits for the routes that run, and drops the rest.
  void Stop() {
    for (auto& [lane, threads] : lanes_) threads.pool.Stop();
    for (auto& [lane, threads] : lanes_) threads.pool.Join();
  }

 private:
  struct Threads {
    explicit Threads(size_t count) : pool(count) {}

    ThreadPool pool;
    size_t requests = 0;
    Nanos last_move = 0;
  };

  // Routes mostly wait, for a sync or for a worker.
  static size_t ThreadsOf(Lane /*lane*/) { return 24; }
  // A whole fleet may send in the same moment.
  static size_t QueueOf(Lane lane) { return lane == Lane::kQuery || lane == Lane::kSql ? 256 : 4096; }
  Threads& Of(Lane lane) { return lanes_.try_emplace(lane, ThreadsOf(lane)).first->second; }

  std::map<Lane, Threads> lanes_;
};

}  // namespace fleetprof
