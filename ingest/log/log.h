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

#include "proto/cluster.pb.h"
#include "proto/ids.h"
#include "proto/time.h"

namespace fleetprof {

// Of a server that was given no other.
inline constexpr char kDefaultAddress[] = "127.0.0.1:9470";

struct OutgoingRecord {
  // Chooses the partition.
  std::string session_id;
  std::string bytes;
  // Overrides that choice, for a seal.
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

struct LogMessage {
  Partition partition = 0;
  Offset offset = 0;
  // When the log took it, on the log's clock. Not monotonic.
  Nanos receipt_ns = 0;
  std::string bytes;
};

// A member of one replica's group, which shares the partitions with the other members. For one thread. After any
// failure, destroy it and join again.
class LogConsumer {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Messages follow from `committed`, or without one from the oldest. `oldest` is the first offset that the log has.
    virtual absl::Status OnAssigned(Partition partition, std::optional<Offset> committed, Offset oldest) = 0;
    // For all partitions at once.
    virtual void OnRevoked() = 0;
    virtual absl::Status OnMessage(LogMessage message) = 0;
  };

  virtual ~LogConsumer() = default;

  // Waits up to `timeout` for something to happen, and calls the listener.
  virtual absl::Status Poll(Nanos timeout) = 0;
  // Sets where the partition's next owner starts.
  virtual absl::Status Commit(Partition partition, Offset offset) = 0;
};

using EndOffsets = std::map<Partition, Offset>;

// Thread-safe.
class Log : public LogWriter {
 public:
  // The listener must outlive the consumer, and the consumer must not outlive the log.
  virtual absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) = 0;

  // For each partition, the offset after its last durable record.
  virtual absl::StatusOr<EndOffsets> ReadEndOffsets() = 0;

  // The replica's ended entries of a partition. An entry replaces an earlier one of the same name.
  virtual absl::Status AppendEnded(Partition partition, const std::string& name, const pb::EndedEntry& entry) = 0;
  using EndedVisitor = std::function<absl::Status(const pb::EndedEntry&)>;
  virtual absl::Status ReadEnded(Partition partition, const EndedVisitor& visit) = 0;
};

}  // namespace fleetprof
