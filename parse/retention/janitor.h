#pragma once

#include <map>
#include <thread>

#include "ingest/log/embedded/embedded_log.h"
#include "parse/retention/disk_space.h"
#include "parse/retention/expiry.h"

namespace fleetprof {

struct RetentionOptions {
  RetentionLimits sessions;
  RetentionLimits embedded_log = {7 * kDay, uint64_t{10} << 30};
  // How long a worker of a cluster may be away and still learn what has expired.
  Nanos longest_outage = 7 * kDay;
  uint64_t min_free_bytes = uint64_t{512} << 20;
};

// What a worker of a cluster asks of the others. All are called on the janitor's thread.
struct ClusterChores {
  // The limits that hold for the installation, given this worker's own.
  std::function<absl::StatusOr<RetentionLimits>(const RetentionLimits&)> agree_on_limits =
      [](const RetentionLimits& own) { return own; };
  std::function<absl::Status()> stay_announced = [] { return absl::OkStatus(); };
  SharedHistory history;
};

// Keeps a store and its log within their limits, on a thread of its own, until it is destroyed. A chore that fails is
// logged, and tried again. The log and the store must outlive it.
class Janitor {
 public:
  // `embedded` is `log`, or null. Returns once the store has caught up with the deletions that it missed, if the log
  // answers.
  Janitor(Log& log, EmbeddedLog* embedded, Store& store, DiskSpace disk, const RetentionOptions& options,
          ClusterChores cluster);

 private:
  void Run(const std::stop_token& stop);
  absl::Status Expire(bool is_disk_full);
  absl::Status ReclaimIfWorthIt(bool is_disk_full);
  // Says it only when it changes.
  void Report(std::string_view chore, const absl::Status& outcome);

  Log& log_;
  EmbeddedLog* const embedded_;
  Store& store_;
  const DiskSpace disk_;
  const RetentionOptions options_;
  const ClusterChores cluster_;
  Expiry expiry_;
  // On the steady clock.
  Nanos last_reclaim_ = SteadyNow();
  Nanos reclaim_not_before_ = 0;
  std::map<std::string_view, absl::Status> outcomes_;
  std::jthread thread_;
};

}  // namespace fleetprof
