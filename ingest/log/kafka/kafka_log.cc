#include "ingest/log/kafka/kafka_log.h"

#include <deque>

#include "ingest/log/kafka/group_consumer.h"
#include "ingest/log/kafka/partition_chooser.h"
#include "ingest/log/kafka/producer.h"
#include "ingest/log/kafka/topic_reader.h"
#include "ingest/log/kafka/topics.h"
#include "ingest/log/log_page.h"

namespace fleetprof {
namespace {

class ConnectedLog final : public KafkaLog {
 public:
  explicit ConnectedLog(const KafkaOptions& options) : options_(options), producer_(options), reader_(options) {}

  absl::Status CountPartitions() {
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(const int32_t partitions, client->CountPartitions(options_.segments_topic()));
    chooser_.SetPartitions(partitions);
    return absl::OkStatus();
  }

  absl::Status Append(std::span<const OutgoingRecord> records) override {
    if (chooser_.TakeRefresh()) FP_RETURN_IF_ERROR(CountPartitions());
    std::vector<KafkaProducer::Message> messages;
    messages.reserve(records.size());
    for (const OutgoingRecord& record : records) {
      messages.push_back(
          {record.partition ? *record.partition : chooser_.Choose(record.key), record.key, record.bytes});
    }
    return producer_.Send(options_.segments_topic(), messages);
  }

  absl::StatusOr<pb::LogPage> ReadPage(const pb::LogRange& range) override {
    LogPageBuilder page(range);
    const auto add = [&](const rd_kafka_message_t& message) {
      return page.Add(message.offset, ReceiptOf(message), PayloadOf(message));
    };
    FP_ASSIGN_OR_RETURN(const TopicReader::Position position,
                        reader_.Read(options_.segments_topic(), range.partition(), range.begin(), range.end(), add));
    return page.Finish(position.next, position.oldest, position.end);
  }

  absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) override {
    FP_RETURN_IF_ERROR(CountPartitions());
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

  absl::StatusOr<std::map<Partition, Offset>> FindFirstAfter(const std::map<Partition, Nanos>& times) override {
    std::map<Partition, Offset> found;
    if (times.empty()) return found;
    const std::string topic = options_.segments_topic();
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(times.size())));
    for (const auto& [partition, time] : times)
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = (time / kMillisecond) + 1;
    FP_RETURN_IF_ERROR(client->Check("search " + topic,
                                     rd_kafka_offsets_for_times(client->get(), list.get(), KafkaClient::kTimeoutMs)));
    for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
      if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset >= 0) found[entry.partition] = entry.offset;
    }
    return found;
  }

  absl::Status AppendEntries(Partition partition, std::span<const NamedEntry> entries) override {
    std::deque<std::string> texts;
    std::vector<KafkaProducer::Message> messages;
    messages.reserve(entries.size());
    for (const auto& [name, entry] : entries) {
      messages.push_back(
          {partition, texts.emplace_back(EndedPrefix() + name), texts.emplace_back(entry.SerializeAsString())});
    }
    return producer_.Send(options_.ended_topic(), messages);
  }

  absl::Status RemoveEnded(Partition partition, std::span<const std::string> names) override {
    std::vector<std::string> keys;
    keys.reserve(names.size());
    std::vector<KafkaProducer::Message> tombstones;
    tombstones.reserve(names.size());
    for (const std::string& name : names)
      tombstones.push_back({partition, keys.emplace_back(EndedPrefix() + name), {}});
    return producer_.Send(options_.ended_topic(), tombstones);
  }

  absl::StatusOr<Offset> ReadEnded(Partition partition, Offset from, const EndedVisitor& visit) override {
    // Someone may have added partitions to the segments alone.
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(const int32_t partitions, client->CountPartitions(options_.ended_topic()));
    if (partition >= partitions) {
      FP_ASSIGN_OR_RETURN(const int32_t wanted, client->CountPartitions(options_.segments_topic()));
      FP_RETURN_IF_ERROR(GrowTopic(*client, options_.ended_topic(), wanted));
    }
    const std::string prefix = EndedPrefix();
    const auto parse = [&](const rd_kafka_message_t& message) -> absl::StatusOr<bool> {
      const std::string_view key = KeyOf(message);
      const bool is_own = key.starts_with(prefix);
      if (message.len == 0 || !(is_own || key.substr(key.find('\0') + 1).starts_with(kDeletionNames))) return true;
      pb::EndedEntry entry;
      if (!entry.ParseFromArray(message.payload, static_cast<int>(message.len)))
        return Error(Code::kDataLoss, "partition {} of {} has a damaged entry", partition, options_.ended_topic());
      if (!is_own) entry.mutable_deletion()->set_is_of_other_replica(true);
      FP_RETURN_IF_ERROR(visit(entry));
      return true;
    };
    return reader_.ReadToEnd(options_.ended_topic(), partition, from, parse);
  }

  absl::Status Announce(const pb::WorkerAnnouncement& worker) override {
    return SendOne(options_.workers_topic(), {0, worker.id(), worker.SerializeAsString()});
  }

  absl::Status Withdraw(const std::string& worker_id) override {
    return SendOne(options_.workers_topic(), {0, worker_id, {}});
  }

  absl::StatusOr<std::vector<pb::WorkerAnnouncement>> ReadWorkers() override {
    const std::lock_guard lock(workers_mutex_);
    const auto note = [&](const rd_kafka_message_t& message) {
      const std::string id(KeyOf(message));
      workers_[id].offset = message.offset;
      if (message.len == 0 || !workers_[id].worker.ParseFromArray(message.payload, static_cast<int>(message.len)))
        workers_.erase(id);
      return true;
    };
    FP_ASSIGN_OR_RETURN(workers_read_, reader_.ReadToEnd(options_.workers_topic(), 0, workers_read_, note));
    std::vector<pb::WorkerAnnouncement> workers;
    workers.reserve(workers_.size());
    for (const auto& [id, announced] : workers_) workers.push_back(announced.worker);
    return workers;
  }

  absl::StatusOr<bool> IsAnnounced(const pb::WorkerAnnouncement& worker) override {
    FP_RETURN_IF_ERROR(ReadWorkers().status());
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(const auto held, client->Watermarks(options_.workers_topic(), 0));
    const std::lock_guard lock(workers_mutex_);
    const auto found = workers_.find(worker.id());
    return found != workers_.end() && found->second.offset >= held.first && found->second.offset < held.second &&
           found->second.worker.SerializeAsString() == worker.SerializeAsString();
  }

  absl::StatusOr<std::string> DescribeExpiry(Nanos receipt_ns) override {
    const std::string topic = options_.segments_topic();
    FP_ASSIGN_OR_RETURN(const auto client, producer_.client());
    FP_ASSIGN_OR_RETURN(const TopicDescription description, DescribeTopic(*client, topic));
    const Nanos retention = FromUnits(description.Number("retention.ms"), kMillisecond);
    if (retention < 0) return fmt::format("the topic {} keeps the raw records for ever, as it has no retention", topic);
    const Nanos first = SaturatingAdd(receipt_ns, retention);
    const Nanos last =
        SaturatingAdd(first, std::max<Nanos>(FromUnits(description.Number("segment.ms"), kMillisecond), 0));
    return fmt::format("the topic {} still has the raw records, and will drop the last of them between {} and {}",
                       topic, FormatTime(FloorTo(first, kSecond)), FormatTime(FloorTo(last, kSecond)));
  }

 private:
  struct Announced {
    pb::WorkerAnnouncement worker;
    Offset offset = 0;
  };

  std::string EndedPrefix() const { return options_.group() + '\0'; }
  absl::Status SendOne(const std::string& topic, const KafkaProducer::Message& message) {
    return producer_.Send(topic, {&message, 1});
  }

  const KafkaOptions options_;
  KafkaProducer producer_;
  TopicReader reader_;
  PartitionChooser chooser_;

  std::mutex workers_mutex_;
  std::map<std::string, Announced> workers_;
  Offset workers_read_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<KafkaLog>> KafkaLog::Open(const KafkaOptions& options) {
  auto log = std::make_unique<ConnectedLog>(options);
  FP_RETURN_IF_ERROR(log->CountPartitions());
  return log;
}

}  // namespace fleetprof
