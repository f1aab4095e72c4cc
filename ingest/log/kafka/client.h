// Ownership and errors for librdkafka's C API.
#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/time.h"
#include "ingest/log/kafka/options.h"
#include "ingest/log/kafka/security.h"
#include "proto/ids.h"

namespace fleetprof {

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};
using KafkaMessage = std::unique_ptr<rd_kafka_message_t, Destroyer<rd_kafka_message_destroy>>;
using KafkaQueue = std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>>;
using KafkaEvent = std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>>;
using PartitionList =
    std::unique_ptr<rd_kafka_topic_partition_list_t, Destroyer<rd_kafka_topic_partition_list_destroy>>;

inline std::string_view PayloadOf(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}
inline std::string_view KeyOf(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.key), message.key_len};
}
inline Nanos ReceiptOf(const rd_kafka_message_t& message) {
  return WrappingMul(std::max<int64_t>(rd_kafka_message_timestamp(&message, nullptr), 1), kMillisecond);
}
PartitionList ListOfOne(const std::string& topic, Partition partition, Offset offset);

// One librdkafka instance. Thread-safe.
class KafkaClient {
 public:
  static constexpr int kTimeoutMs = 10'000;

  struct Setup {
    rd_kafka_type_t type = RD_KAFKA_PRODUCER;
    std::vector<std::pair<std::string, std::string>> properties;
    // For consumers in a group; called from rd_kafka_consumer_poll and rd_kafka_consumer_close.
    std::function<void(rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t&)> on_rebalance;
    // For producers; called from rd_kafka_poll.
    std::function<void(const rd_kafka_message_t&)> on_delivery;
  };
  static absl::StatusOr<std::unique_ptr<KafkaClient>> Create(const KafkaOptions& options, Setup setup);

  rd_kafka_t* get() const { return handle_.get(); }

  // OK for no error. A time-out alone says little, so this adds what librdkafka last complained of.
  absl::Status Check(std::string_view action, rd_kafka_resp_err_t error) const;

  // kFailedPrecondition if the topic does not exist.
  absl::StatusOr<int32_t> CountPartitions(const std::string& topic) const;
  struct Layout {
    int brokers = 0;
    // Both 0 if the topic does not exist. The copies are those of the partition that has the fewest.
    int32_t partitions = 0;
    int copies = 0;
  };
  absl::StatusOr<Layout> ReadLayout(const std::string& topic) const;
  // Replaces RD_KAFKA_OFFSET_BEGINNING and _END in a list, which may not be empty, by what they stand for.
  absl::Status ResolveOffsets(rd_kafka_topic_partition_list_t& list) const;
  // The oldest offset, and the one after the newest.
  absl::StatusOr<std::pair<Offset, Offset>> Watermarks(const std::string& topic, Partition partition) const;

 private:
  KafkaClient(const KafkaOptions& options, Setup setup)
      : brokers_(options.brokers), security_(options), setup_(std::move(setup)) {}
  void NoteComplaint(int level, const std::string& text);
  void Connect(rd_kafka_conf_t* conf);
  absl::Status ResolveOffsetsOnce(rd_kafka_topic_partition_list_t& list) const;

  const std::string brokers_;
  const KafkaSecurity security_;
  const Setup setup_;
  mutable std::mutex mutex_;
  std::string complaint_;
  int64_t complaint_time_ = 0;
  // Empty unless the complaint is about security.
  std::string advice_;
  std::unique_ptr<rd_kafka_t, Destroyer<rd_kafka_destroy>> handle_;
};

}  // namespace fleetprof
