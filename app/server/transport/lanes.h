#pragma once

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <map>

#include "app/server/router.h"
#include "query/cluster/sql_fan_out.h"

namespace fleetprof {

// The threads that run routes, and how many requests may wait for them. For the I/O thread.
class Lanes {
 public:
  bool IsFull(Lane lane) { return Of(lane).requests >= ThreadsOf(lane) + QueueOf(lane); }
  size_t Waiting(Lane lane) { return std::max(Of(lane).requests, ThreadsOf(lane)) - ThreadsOf(lane); }

  // The request counts until Finish.
  template <typename Work>
  void Start(Lane lane, Work work) {
    ++Of(lane).requests;
    boost::asio::post(Of(lane).pool, std::move(work));
  }
  void Finish(Lane lane) { --Of(lane).requests; }

  // Waits for the routes that run, and drops the rest.
  void Stop() {
    for (auto& [lane, threads] : lanes_) threads.pool.stop();
    for (auto& [lane, threads] : lanes_) threads.pool.join();
  }

 private:
  struct Threads {
    explicit Threads(size_t count) : pool(count) {}

    boost::asio::thread_pool pool;
    size_t requests = 0;
  };

  // Routes mostly wait, for a sync or for a worker. Each of a query service's queries may read several parts from one
  // worker.
  static size_t ThreadsOf(Lane lane) { return size_t{24} * (lane == Lane::kRows ? kPartsAtOnce : 1); }
  // A whole fleet may send in the same moment.
  static size_t QueueOf(Lane lane) { return lane == Lane::kQuery ? 256 : 4096; }
  Threads& Of(Lane lane) { return lanes_.try_emplace(lane, ThreadsOf(lane)).first->second; }

  std::map<Lane, Threads> lanes_;
};

}  // namespace fleetprof
