#pragma once

#include <memory>

#include "ingest/log/log.h"
#include "parse/worker/open_part.h"

namespace fleetprof {

// An open part of a log. It is decoded as its records come while the store has memory for that. Otherwise it is
// deferred: its records wait on disk until there is, or until it ends. The rows are the same either way. For one thread
// at a time. Destroying it before End abandons the part.
class LoggedPart {
 public:
  static absl::StatusOr<std::unique_ptr<LoggedPart>> Begin(Store& store, LogReader& log,
                                                           const pb::SessionHeader& session, const RecordPlace& first);
  ~LoggedPart();

  // Its name, last offset and sequences.
  const pb::PartInfo& info() const { return info_; }
  const SequenceSet& sequences() const { return sequences_; }

  // The record's sequence number must be new. These add what they decoded to `counters`.
  absl::Status Accept(DecodedRecord& record, const RecordPlace& place, pb::WorkerCounters& counters);
  absl::Status ResumeIfThereIsRoom(pb::WorkerCounters& counters);
  // The part is durable after the store's Sync.
  absl::StatusOr<pb::PartInfo> End(pb::PartInfo::State state, pb::WorkerCounters& counters);

 private:
  LoggedPart(Store& store, LogReader& log, pb::PartInfo info) : store_(store), log_(log), info_(std::move(info)) {}
  void Defer();
  absl::Status Resume(pb::WorkerCounters& counters);

  Store& store_;
  LogReader& log_;
  pb::PartInfo info_;
  SequenceSet sequences_;
  // One or the other.
  std::unique_ptr<OpenPart> decoding_;
  std::shared_ptr<DeferredPart> deferred_;
  // What had been decoded when it was deferred, and is read from the log again; and what its decoder took then.
  std::unique_ptr<pb::PartInfo> given_up_;
  size_t given_up_bytes_ = 0;
};

}  // namespace fleetprof
