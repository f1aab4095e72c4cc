#include "ingest/log/kafka/kafka_log.h"

#include "ingest/log/kafka/group_consumer.h"
#include "ingest/log/kafka/producer.h"
#include "ingest/log/kafka/topic_reader.h"

namespace fleetprof {
namespace {

class ConnectedLog final : public KafkaLog {
 public:
  explicit ConnectedLog(const KafkaOptions& options) : options_(options), producer_(options), reader_(options) {}

  absl::Status Connect() {
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(write_partitions_, client->CountPartitions(options_.segments_topic()));
    return absl::OkStatus();
  }

  absl::Status Append(std::span<const OutgoingRecord> records) override {
    std::vector<KafkaProducer::Message> messages;
    messages.reserve(records.size());
    for (const OutgoingRecord& record : records) {
      const std::string& key = record.session_id;
      // The hash of Kafka's Java client, so that other producers agree with us.
      const Partition hashed =
          rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), write_partitions_, nullptr, nullptr);
      messages.push_back({record.partition.value_or(hashed), key, record.bytes});
    }
    return producer_.Send(options_.segments_topic(), messages);
  }

  absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) override {
    return JoinKafkaGroup(options_, listener);
  }

  absl::StatusOr<EndOffsets> ReadEndOffsets() override {
    const std::string topic = options_.segments_topic();
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(const int32_t partitions, client->CountPartitions(topic));
    const PartitionList list(rd_kafka_topic_partition_list_new(partitions));
    for (Partition partition = 0; partition < partitions; ++partition) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = RD_KAFKA_OFFSET_END;
    }
    FP_RETURN_IF_ERROR(client->ResolveOffsets(*list));
    EndOffsets ends;
    for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt))
      ends[entry.partition] = entry.offset;
    return ends;
  }

  absl::Status AppendEnded(Partition partition, const std::string& name, const pb::EndedEntry& entry) override {
    return SendOne(options_.ended_topic(), {partition, EndedPrefix() + name, entry.SerializeAsString()});
  }

  absl::Status ReadEnded(Partition partition, const EndedVisitor& visit) override {
    const std::string prefix = EndedPrefix();
    const auto parse = [&](std::string_view key, std::string_view value) {
      if (!key.starts_with(prefix) || value.empty()) return absl::OkStatus();
      pb::EndedEntry entry;
      if (entry.ParseFromArray(value.data(), static_cast<int>(value.size()))) return visit(entry);
      return Error(Code::kDataLoss, "partition {} of {} has a damaged entry", partition, options_.ended_topic());
    };
    return reader_.ReadToEnd(options_.ended_topic(), partition, 0, parse).status();
  }

  absl::Status Announce(const pb::WorkerAnnouncement& worker) override {
    return SendOne(options_.workers_topic(), {0, worker.id(), worker.SerializeAsString()});
  }

  absl::StatusOr<std::vector<pb::WorkerAnnouncement>> ReadWorkers() override {
    const std::lock_guard lock(workers_mutex_);
    const auto note = [&](std::string_view key, std::string_view value) {
      const std::string id(key);
      if (value.empty() || !workers_[id].ParseFromArray(value.data(), static_cast<int>(value.size())))
        workers_.erase(id);
      return absl::OkStatus();
    };
    FP_ASSIGN_OR_RETURN(workers_read_, reader_.ReadToEnd(options_.workers_topic(), 0, workers_read_, note));
    std::vector<pb::WorkerAnnouncement> workers;
    workers.reserve(workers_.size());
    for (const auto& [id, worker] : workers_) workers.push_back(worker);
    return workers;
  }

 private:
  std::string EndedPrefix() const { return options_.group() + '\0'; }
  absl::Status SendOne(const std::string& topic, const KafkaProducer::Message& message) {
    return producer_.Send(topic, {&message, 1});
  }

  const KafkaOptions options_;
  KafkaProducer producer_;
  TopicReader reader_;
  // Read once, so that sessions stay where they are if partitions are added.
  int32_t write_partitions_ = 0;

  std::mutex workers_mutex_;
  std::map<std::string, pb::WorkerAnnouncement> workers_;
  Offset workers_read_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KafkaLog>> KafkaLog::Open(const KafkaOptions& options) {
  auto log = std::make_unique<ConnectedLog>(options);
  FP_RETURN_IF_ERROR(log->Connect());
  return log;
}

}  // namespace fleetprof
