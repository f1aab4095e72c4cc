#pragma once

#include <mutex>
#include <optional>

#include "ingest/log/log.h"
#include "store/store.h"

namespace fleetprof {

// A replica's ended entries of one partition. Those of parts and deletions go to the store's catalog; it keeps the
// rest. One thread at a time may refresh it and write to it; the mark may be checked, and the losses read and
// acknowledged, from any.
class PartitionHistory {
 public:
  PartitionHistory(Partition partition, Log& log, Store& store) : partition_(partition), log_(log), store_(store) {}

  // Reads the entries that are new to the store. Call it only after the committed offset was fetched: every part that
  // ended before that then has its entry.
  absl::Status Refresh();
  // How far the replica has surely read, for when Kafka has forgotten the committed offset after a week unused.
  Offset entries_end() const { return entries_end_; }

  // Offsets mean nothing in a topic that was deleted and made again, and librdkafka cannot tell. So one record that was
  // read is noted as a mark; if another now stands in its place, that is recorded as a loss, and the result is true.
  absl::StatusOr<bool> DetectRemadeTopic(const Assignment& assignment);
  std::optional<pb::Mark> mark() const;
  // Only looks. False also if the mark has expired.
  absl::StatusOr<bool> IsReplaced(const pb::Mark& mark) const;
  // Does nothing while the log still has the last mark.
  absl::Status Mark(Offset offset, Nanos receipt_ns);

  // `end` is excluded.
  absl::Status RecordLoss(Offset begin, Offset end);
  // Those that no operator has acknowledged.
  std::vector<pb::LostRange> losses() const;
  absl::Status AcknowledgeLosses();
  bool has_acknowledged_losses() const;

 private:
  absl::Status Load();
  absl::Status Save();
  absl::Status WriteLoss(const pb::LostRange& lost);
  void NoteLoss(const pb::LostRange& lost);
  // One without a time is none.
  absl::Status WriteMark(const pb::Mark& mark);
  void NoteMark(const pb::Mark& mark);

  const Partition partition_;
  Log& log_;
  Store& store_;
  bool is_loaded_ = false;
  Offset cursor_ = 0;
  Offset entries_end_ = 0;
  mutable std::mutex mutex_;
  std::optional<pb::Mark> mark_;
  std::map<std::string, pb::LostRange> losses_;
};

}  // namespace fleetprof
