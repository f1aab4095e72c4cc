#pragma once

#include <algorithm>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "ingest/log/log.h"
#include "query/cluster/node.h"

namespace fleetprof {

using Nodes = std::vector<std::shared_ptr<Node>>;

// Where a query service finds its data. The functions must be thread-safe.
struct Cluster {
  std::function<absl::StatusOr<Nodes>()> nodes;
  // Gives no partition for a store that is queried without its log.
  std::function<absl::StatusOr<EndOffsets>()> end_offsets;
  // Takes a worker off the list. Empty unless there is one.
  std::function<absl::Status(const std::string& worker_id)> withdraw;
  // Of records that the log has, one a partition, the partitions of those that it received before the time.
  std::function<absl::StatusOr<std::vector<Partition>>(const EndOffsets& records, Nanos time)> received_before;
  // Says when the log will have dropped what it received at that time. Empty if it erases deleted sessions.
  std::function<absl::StatusOr<std::string>(Nanos receipt_ns)> describe_expiry;
};

// What an answer lacks, and what else its reader should know.
struct Coverage {
  struct Missing {
    // "log", "partition", "worker", "part" or "records".
    std::string kind;
    std::string message;
    // Set if only sessions of this partition are affected.
    std::optional<Partition> partition;
    // The log has dropped it.
    bool is_for_good = false;
  };

  // Everything that the log had acknowledged by then is in the answer, unless it is listed as missing.
  Nanos as_of_ns = 0;
  std::vector<Missing> missing;
  std::vector<std::string> warnings;

  bool complete() const { return missing.empty(); }
  void NoteFailure(const Node& node, const absl::Status& failure) {
    std::string message = fmt::format("{} failed: {}", node.name(), MessageOf(failure));
    if (std::ranges::count(missing, message, &Missing::message) == 0) missing.push_back({"worker", std::move(message)});
  }
};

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

}  // namespace fleetprof
