#pragma once

#include <map>

#include "ingest/log/log.h"
#include "store/store.h"

namespace fleetprof {

// With a bucket, partitions take their history from worker to worker. So the size limit is for that of all workers
// together, and each gives up its share. The functions are unset without one.
struct SharedHistory {
  std::function<absl::Status()> check_is_known;
  std::function<bool(Partition)> is_anothers;
  std::function<absl::StatusOr<uint64_t>()> measure_own;
  // Of those that answer.
  std::function<uint64_t()> ask_peers;
};

// Chooses the sessions that a store is to give up, oldest first, and appends their deletions to the log. They take
// effect in every replica when they are read back. For one thread at a time. The references must outlive it.
class Expiry {
 public:
  Expiry(Log& log, Store& store, SharedHistory shared) : log_(log), store_(store), shared_(std::move(shared)) {}

  // Cheap while nothing is due. A worker whose disk is full reads nothing, so it frees its own copies at once.
  absl::Status Run(const RetentionLimits& limits, bool is_disk_full);

 private:
  struct Choice {
    // The parts of each session.
    std::vector<std::vector<pb::PartInfo>> sessions;
    // All that was received before then is due.
    Nanos until = 0;
  };

  absl::StatusOr<int64_t> ExcessBytes();
  absl::StatusOr<int64_t> ShareOfExcessBytes();
  absl::StatusOr<bool> IsAnyOverdue() const;
  absl::StatusOr<Choice> Choose(int64_t excess_bytes) const;
  // Adds the session if it is due. Returns how much space its deletion frees, also if that is under way.
  absl::StatusOr<int64_t> Consider(const std::string& session, Nanos last_receipt_ns, bool for_space,
                                   Choice& choice) const;
  absl::Status Ask(const Choice& choice, bool is_disk_full);

  Log& log_;
  Store& store_;
  const SharedHistory shared_;
  // Of the current run.
  RetentionLimits limits_;
  // When each session's deletion was appended, on the steady clock.
  std::map<std::string, Nanos> asked_;
  Nanos next_look_at_rejected_ = 0;
  Nanos next_sum_ = 0;
};

}  // namespace fleetprof
