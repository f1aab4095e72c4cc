// The segment log: ordered, durable partitions of records. Kafka and the embedded log implement all of it; the HTTP
// client is only a writer.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.h"
#include "proto/cluster.pb.h"
#include "proto/ids.h"

namespace fleetprof {

// Of a server that was given no other.
inline constexpr char kDefaultAddress[] = "127.0.0.1:9470";

struct OutgoingRecord {
  // Chooses the partition: see PartitionKey.
  std::string key;
  std::string bytes;
  // Overrides that choice, for a seal or a deletion.
  std::optional<Partition> partition;
};

// Thread-safe.
class LogWriter {
 public:
  virtual ~LogWriter() = default;

  // Returns once all records are durable, in order within each session. After a failure any of them may be in the log;
  // sending the same bytes again is always safe.
  virtual absl::Status Append(std::span<const OutgoingRecord> records) = 0;
};

// Thread-safe.
class LogReader {
 public:
  virtual ~LogReader() = default;

  // The range's first messages that the log still has, some MB of them. An empty range gives the partition's bounds.
  virtual absl::StatusOr<pb::LogPage> ReadPage(const pb::LogRange& range) = 0;
};

struct Assignment {
  Partition partition = 0;
  std::optional<Offset> committed;
  // What the log holds.
  Offset oldest = 0;
  Offset end = 0;
};

struct LogMessage {
  Partition partition = 0;
  Offset offset = 0;
  // When the log took it, on the log's clock. Not monotonic.
  Nanos receipt_ns = 0;
  std::string bytes;
  // Of these two, only the place is known. The second was of a session that is deleted.
  bool is_unreadable = false;
  bool is_erased = false;
};

// A member of one replica's group, which shares the partitions with the other members. For one thread. After any
// failure, destroy it and join again.
class LogConsumer {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // All the partitions that it now has. Returns, for each, the offset from which messages are to follow.
    virtual absl::StatusOr<std::vector<Offset>> OnAssigned(std::span<const Assignment> assignments) = 0;
    // For all partitions at once.
    virtual void OnRevoked() = 0;
    virtual absl::Status OnMessage(LogMessage message) = 0;
  };

  virtual ~LogConsumer() = default;

  // Waits up to `timeout` for something to happen, and calls the listener.
  virtual absl::Status Poll(Nanos timeout) = 0;
  // While paused, Poll delivers no message.
  virtual absl::Status SetPaused(bool paused) = 0;
  // Sets where the partition's next owner starts.
  virtual absl::Status Commit(Partition partition, Offset offset) = 0;
};

using EndOffsets = std::map<Partition, Offset>;

// The names of ended entries. A part's is its key; a session id cannot contain '/', so these are no part's.
inline constexpr char kMarkName[] = "/mark";
inline std::string NameOfLoss(const pb::LostRange& lost) {
  if (lost.damaged_ns() != 0) return fmt::format("/damaged/{}", lost.damaged_ns());
  if (lost.remade_after_ns() != 0) return fmt::format("/remade/{}", lost.remade_after_ns());
  return fmt::format("/lost/{}/{}", lost.topic_ns(), lost.begin());
}
inline constexpr char kDeletionNames[] = "/deleted/";
inline std::string NameOfDeletion(const pb::DeletionEntry& deletion) {
  return fmt::format("{}{}/{}", kDeletionNames, deletion.receipt_ns(), deletion.offset());
}

struct NamedEntry {
  std::string name;
  pb::EndedEntry entry;
};

// How much to keep, of sessions or of records; 0 is no limit. Each is applied with some slack, so that much goes at
// once.
struct RetentionLimits {
  // Since the log received it.
  Nanos age = 0;
  uint64_t bytes = 0;

  bool IsOverdue(Nanos receipt_ns) const {
    return age != 0 && WrappingSub(UnixNow(), receipt_ns) - std::min(age / 10, 10 * kMinute) > age;
  }
  // Keeps all that either would.
  RetentionLimits Loosest(const RetentionLimits& other) const {
    return {age == 0 || other.age == 0 ? 0 : std::max(age, other.age),
            bytes == 0 || other.bytes == 0 ? 0 : std::max(bytes, other.bytes)};
  }
  bool operator==(const RetentionLimits&) const = default;
  uint64_t target_bytes() const { return bytes - (bytes / 10); }
};

// Thread-safe.
class Log : public LogWriter, public LogReader {
 public:
  // The listener must outlive the consumer, and the consumer must not outlive the log.
  virtual absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) = 0;

  // For each partition, the offset after its last durable record.
  virtual absl::StatusOr<EndOffsets> ReadEndOffsets() = 0;

  // For each partition that has one, its first record that was received after the given time. One cheap request.
  virtual absl::StatusOr<std::map<Partition, Offset>> FindFirstAfter(const std::map<Partition, Nanos>& times) = 0;

  // For records that came after their session's deletion. A log that cannot erase records keeps them.
  virtual absl::Status Erase(Partition /*partition*/, std::span<const Offset> /*offsets*/) { return absl::OkStatus(); }

  // The replica's ended entries of a partition. An entry replaces an earlier one of the same name.
  virtual absl::Status AppendEntries(Partition partition, std::span<const NamedEntry> entries) = 0;
  absl::Status AppendEnded(Partition partition, std::string name, pb::EndedEntry entry) {
    const NamedEntry named{std::move(name), std::move(entry)};
    return AppendEntries(partition, {&named, 1});
  }
  // Both in the order given.
  virtual absl::Status RemoveEnded(Partition partition, std::span<const std::string> names) = 0;
  using EndedVisitor = std::function<absl::Status(const pb::EndedEntry&)>;
  // `from` is 0, or what the last call returned; then at least the entries that are new since are visited. So are
  // the other replicas' deletions.
  virtual absl::StatusOr<Offset> ReadEnded(Partition partition, Offset from, const EndedVisitor& visit) = 0;
};

}  // namespace fleetprof
