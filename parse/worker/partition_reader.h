#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "ingest/log/log.h"
#include "parse/worker/device_names.h"
#include "parse/worker/logged_part.h"
#include "parse/worker/partition_history.h"

namespace fleetprof {

struct SealPolicy {
  // A part that has had no record for this long is sealed.
  Nanos silence = 10 * kMinute;
  // So is one this old. The log must keep records for longer than this plus the longest outage.
  Nanos max_age = 360 * kMinute;
  // So is every one when the worker leaves, for a log that has no next owner.
  bool on_leaving = false;
};

// Decides, from the log alone, what each session of one partition holds; docs/architecture.md gives the rules. All but
// the last three methods are for one thread at a time. Destroying it abandons its open parts, which the partition's
// next owner decodes again.
class PartitionReader {
 public:
  // The references must outlive it.
  PartitionReader(Partition partition, Log& log, Store& store, PartitionHistory& history)
      : partition_(partition), log_(log), store_(store), history_(history), names_(store.catalog()) {}

  // Call first, with the history refreshed. Records must then follow from progress().next_offset().
  absl::Status Start(std::optional<Offset> committed, Offset oldest);
  absl::Status Apply(const RecordPlace& place, absl::StatusOr<DecodedRecord>& record, const std::string& bytes,
                     pb::WorkerCounters& counters);
  // In place of Apply, for a record that the log cannot read.
  absl::Status Lose(Offset offset);
  // In place of Apply, for one that the log has erased.
  absl::Status Skip(const RecordPlace& place);
  // Syncs the parts that have ended and writes their entries, all at once. Until then, they hold the commit back.
  absl::Status Settle();
  // Appends a seal for each part that is due one. They take effect when they are read back.
  absl::Status SealStaleParts(const SealPolicy& policy);
  // The same for those that start before `offset`. Returns whether there are any.
  absl::StatusOr<bool> SealPartsBefore(Offset offset);
  absl::Status ResumeDeferredParts(pb::WorkerCounters& counters);

  // Thread-safe.
  pb::PartitionProgress progress() const;
  // The start of the oldest part that is open or not settled, or else the next unread record.
  Offset committable() const;
  bool is_settled() const { return is_settled_; }

 private:
  struct Open {
    std::unique_ptr<LoggedPart> part;
    // What the session's earlier parts hold.
    SequenceSet earlier;
    // On the steady clock.
    Nanos last_record = 0;
    std::optional<Nanos> last_seal;
  };
  using OpenMap = std::map<std::string, Open>;

  absl::Status Accept(const RecordPlace& place, DecodedRecord& record, pb::WorkerCounters& counters);
  // Opens a part for the record, unless it is to be dropped.
  absl::StatusOr<OpenMap::iterator> Begin(const RecordPlace& place, const RecordView& record,
                                          pb::WorkerCounters& counters);
  // Those that wait for their entry count as logged.
  absl::StatusOr<std::vector<pb::CatalogEntry>> PartsOf(const std::string& session_key) const;
  // For a closing record.
  absl::Status Relabel(const RecordPlace& place, const pb::SessionHeader& sent);
  absl::Status ApplySeal(const pb::SessionHeader& session, const pb::Seal& seal, pb::WorkerCounters& counters);
  // `entries` are those of the record's session.
  absl::StatusOr<bool> IsDeleted(const RecordPlace& place, const RecordView& record,
                                 const std::vector<pb::CatalogEntry>& entries) const;
  absl::Status ApplyDeletion(const RecordPlace& place, const pb::SessionHeader& session, const pb::Deletion& request,
                             pb::WorkerCounters& counters);
  absl::Status Reject(const RecordPlace& place, const absl::Status& reason, const std::string& bytes,
                      pb::WorkerCounters& counters);
  absl::Status End(OpenMap::iterator open, pb::PartInfo::State state, pb::WorkerCounters& counters);
  // Abandons the part, unless it has ended.
  void Close(OpenMap::iterator open);
  void AwaitEntry(pb::PartInfo part);
  void HoldCommit(Offset offset);
  void Advance(Offset next, Nanos receipt_ns);

  const Partition partition_;
  Log& log_;
  Store& store_;
  PartitionHistory& history_;
  DeviceNames names_;
  OpenMap open_;
  std::set<Offset> open_starts_;
  Offset next_ = 0;

  // What Settle has to do, and from where it would have to be read again.
  std::vector<NamedEntry> unlogged_;
  std::set<std::string> unlogged_parts_;
  std::vector<Offset> unerased_;
  std::optional<Offset> unsettled_from_;
  std::atomic<bool> is_settled_ = true;

  mutable std::mutex mutex_;
  pb::PartitionProgress progress_;
  Offset committable_ = 0;
};

}  // namespace fleetprof
