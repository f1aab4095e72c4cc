#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "base/status.h"

namespace fleetprof {

// Calls `call(i)` for each i below `count` at once, and returns the results in order.
template <typename Call>
auto InParallel(size_t count, Call call) {
  std::vector<std::future<decltype(call(0))>> futures;
  futures.reserve(count);
  for (size_t i = 0; i < count; ++i)
    futures.push_back(std::async(i == 0 ? std::launch::deferred : std::launch::async, call, i));
  std::vector<decltype(call(0))> results;
  results.reserve(count);
  for (auto& future : futures) results.push_back(future.get());
  return results;
}

// Begins `call(i)` for each i in order, on one thread more than there are cores, since calls also wait. After a failure
// no other is begun.
template <typename Call>
absl::Status OnAllCores(size_t count, Call call) {
  static const size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 15U) + 1;
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t /*thread*/) {
    absl::Status outcome;
    for (size_t i = 0; outcome.ok() && (i = next++) < count;) outcome = call(i);
    if (!outcome.ok()) next = count;
    return outcome;
  };
  for (const absl::Status& outcome : InParallel(std::min(count, threads), work)) FP_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

}  // namespace fleetprof
