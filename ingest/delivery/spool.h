#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "ingest/delivery/spool_file.h"
#include "ingest/log/log.h"
#include "proto/agent.pb.h"

namespace fleetprof {

// Keeps records on disk until they are acknowledged. Each file holds a run of one session's records, and goes once all
// of them are; after a crash, part of a file may be sent again, which the log's readers drop. Thread-safe.
class Spool {
 public:
  // Fails if another process has the directory, or a file in it is of a newer format.
  static absl::StatusOr<std::unique_ptr<Spool>> Open(const std::filesystem::path& directory, uint64_t max_bytes);

  // Unlocks, since a child of fork() may have the descriptor too.
  ~Spool();
  // One that dies with its process.
  static std::unique_ptr<Spool> InMemory(uint64_t max_bytes);

  // The record's key must be its session's id. Makes room by dropping the oldest files. While the disk refuses, a few
  // MB are held in memory.
  void Append(const OutgoingRecord& record);
  // Appends the records and saves the checkpoints; after a kill, the next Open does both again, or neither has begun.
  // The records are appended even if it fails. For one thread at a time, and not for a spool in memory.
  absl::Status TakeStep(const pb::SpoolStep& step);
  // Empty if there is none.
  std::string checkpoint(const std::string& plugin) const;

  // The current session is the one that was appended to last.
  enum class Flow : uint8_t { kCurrent, kBacklog };
  struct Batch {
    // Empty if all that was left of the file is damaged.
    std::vector<OutgoingRecord> records;
    uint64_t file = 0;
    uint64_t end = 0;
    pb::SpoolGap damage;
  };
  // The flow's oldest records, up to about `max_bytes`; the same again until they are acknowledged.
  std::optional<Batch> Peek(Flow flow, size_t max_bytes);
  void Acknowledge(const Batch& batch);
  // Lets the flow's other sessions go before the batch's, so that one that the log refuses does not hold them up.
  void Postpone(const Batch& batch);

  // From now until the spool is next empty, records also survive a power cut. Others are about to be acknowledged, and
  // are not worth the wear.
  void KeepSynced();

  // What was lost and not yet cleared, also by earlier runs.
  pb::SpoolGap gap() const;
  void ClearGap(const pb::SpoolGap& reported);

  // For want of room, since it was opened.
  uint64_t dropped_records() const { return dropped_records_; }
  uint64_t waiting_bytes(Flow flow) const;
  // Where the records that were appended so far end, and whether all those before such a place are gone.
  using Position = std::pair<uint64_t, uint64_t>;
  Position end() const;
  bool IsEmptyBefore(Position position) const;

 private:
  struct File {
    std::string session_id;
    uint64_t size = 0;
    // Where its frames start, and those that wait.
    uint64_t start = 0;
    uint64_t acknowledged = 0;
    // Set if the file lives in memory.
    std::optional<std::string> content;
    uint64_t postponements = 0;
  };
  using Files = std::map<uint64_t, File>;

  Spool(std::filesystem::path directory, uint64_t max_bytes, Descriptor lock);

  absl::Status Recover();
  absl::Status FinishStep(const pb::SpoolStep& step);
  // The rest need mutex_.
  std::filesystem::path PathOf(uint64_t number) const;
  void MakeRoom(size_t bytes, bool in_memory);
  // False if the newest file cannot take it, or is not on that medium.
  bool ExtendNewest(const OutgoingRecord& record, bool in_memory);
  // False, with errno set, if the disk refuses.
  bool BeginFile(const OutgoingRecord& record, bool in_memory);
  std::string ReadFrom(const Files::value_type& entry, uint64_t offset) const;
  void Drop(Files::iterator file);
  void Remove(Files::iterator file);
  void NoteGap(const pb::SpoolGap& more);
  void SaveGap() const;
  bool IsIn(Flow flow, const File& file) const {
    return (file.session_id == current_session_) == (flow == Flow::kCurrent);
  }

  const std::filesystem::path directory_;
  const uint64_t max_bytes_;
  // Of the directory, if there is one.
  const Descriptor lock_;

  mutable std::mutex mutex_;
  Files files_;
  uint64_t next_number_ = 1;
  uint64_t bytes_ = 0;
  uint64_t memory_bytes_ = 0;
  // Of the newest file, while it may grow.
  Descriptor newest_;
  std::optional<spool_file::FrameMaker> frames_;
  std::string current_session_;
  bool synced_ = false;
  bool disk_failed_ = false;
  pb::SpoolGap gap_;
  std::atomic<uint64_t> dropped_records_ = 0;
};

}  // namespace fleetprof
