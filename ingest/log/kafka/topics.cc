#include "ingest/log/kafka/topics.h"

#include <array>
#include <map>
#include <ranges>
#include <thread>

namespace fleetprof {
namespace {

constexpr int kDefaultPartitions = 12;

constexpr int kDefaultCopies = 3;
constexpr Nanos kDefaultRetention = kHour * 24 * 7;

// An acknowledged record must outlast the loss of any one broker.
int InSyncCopies(int copies) { return (copies / 2) + 1; }

// Kafka drops whole files, so their length is how long a record may outlive its retention.
TopicConfig RetentionConfig(Nanos retention) {
  const Nanos file_length = std::clamp(retention / 7, kHour, 24 * kHour);
  return {{"retention.ms", std::to_string(retention / kMillisecond)},
          {"segment.ms", std::to_string(file_length / kMillisecond)}};
}

// For a request about one topic, which has a time-out of its own. `harmless` means that someone else was first.
absl::Status AwaitResult(const KafkaClient& client, const KafkaQueue& queue, const std::string& action,
                         rd_kafka_resp_err_t harmless) {
  const KafkaEvent event(rd_kafka_queue_poll(queue.get(), -1));
  FP_RETURN_IF_ERROR(client.Check(action, rd_kafka_event_error(event.get())));
  size_t count = 0;
  const rd_kafka_topic_result_t* result = rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_CREATETOPICS_RESULT
                                              ? *rd_kafka_CreateTopics_result_topics(event.get(), &count)
                                              : *rd_kafka_CreatePartitions_result_topics(event.get(), &count);
  const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == harmless) return absl::OkStatus();
  return Error(Code::kFailedPrecondition, "cannot {}: {}", action, rd_kafka_topic_result_error_string(result));
}

absl::Status Create(const KafkaClient& client, const CreatedTopic& wanted, const TopicConfig& config) {
  std::array<char, 512> error{};
  const std::unique_ptr<rd_kafka_NewTopic_t, Destroyer<rd_kafka_NewTopic_destroy>> topic(
      rd_kafka_NewTopic_new(wanted.name.c_str(), wanted.partitions, wanted.copies, error.data(), error.size()));
  if (!topic) return Error(Code::kInvalidArgument, "topic {}: {}", wanted.name, error.data());
  for (const auto& [key, value] : config) rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  const KafkaQueue queue(rd_kafka_queue_new(client.get()));
  rd_kafka_NewTopic_t* topics = topic.get();
  rd_kafka_CreateTopics(client.get(), &topics, 1, nullptr, queue.get());
  return AwaitResult(client, queue, "create the topic " + wanted.name, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS);
}

absl::Status CheckUsable(const KafkaClient& client, const CreatedTopic& topic) {
  FP_ASSIGN_OR_RETURN(const int32_t partitions, client.CountPartitions(topic.name));
  if (partitions < topic.partitions)
    return Error(Code::kUnavailable, "the topic {} has only {} partitions", topic.name, partitions);
  for (Partition partition = 0; partition < partitions; ++partition)
    FP_RETURN_IF_ERROR(client.Watermarks(topic.name, partition).status());
  return absl::OkStatus();
}

// Brokers learn of a topic, and elect its leaders, a little after the controller has answered.
absl::Status AwaitUsable(const KafkaClient& client, const CreatedTopic& topic) {
  const Nanos deadline = SteadyNow() + (30 * kSecond);
  while (true) {
    absl::Status usable = CheckUsable(client, topic);
    if (usable.ok() || SteadyNow() > deadline) return usable;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

// Leaves alone what its operator has set beside `needed`.
absl::Status Correct(const KafkaClient& client, TopicConfig needed, CreatedTopic& topic) {
  FP_ASSIGN_OR_RETURN(TopicDescription description, DescribeTopic(client, topic.name));
  if (description.Number("min.insync.replicas") < InSyncCopies(topic.copies))
    needed["min.insync.replicas"] = std::to_string(InSyncCopies(topic.copies));
  for (const auto& [key, value] : needed) {
    if (description.all[key] != value) description.own[key] = topic.changed[key] = value;
  }
  return topic.changed.empty() ? absl::OkStatus() : ConfigureTopic(client, topic.name, description.own);
}

absl::Status Provide(const KafkaClient& client, const TopicSettings& settings, bool is_segments, CreatedTopic& topic) {
  FP_ASSIGN_OR_RETURN(const KafkaClient::Layout layout, client.ReadLayout(topic.name));
  const bool is_new = layout.partitions == 0;
  const int copies = settings.replication_factor.value_or(std::min(kDefaultCopies, layout.brokers));
  topic.partitions_before = layout.partitions;
  topic.partitions = std::max(topic.partitions, layout.partitions);
  topic.copies = is_new ? copies : layout.copies;
  if (topic.copies < copies) topic.wanted_copies = copies;

  TopicConfig config = {{"cleanup.policy", is_segments ? "delete" : "compact"}};
  // The broker's clock stamps records, so that no device's clock can drive retention.
  if (is_segments) config["message.timestamp.type"] = "LogAppendTime";
  if (is_segments && (is_new || settings.retention))
    config.merge(RetentionConfig(settings.retention.value_or(kDefaultRetention)));
  if (is_new) config["min.insync.replicas"] = std::to_string(InSyncCopies(copies));
  FP_RETURN_IF_ERROR(is_new ? Create(client, topic, config) : Correct(client, config, topic));
  if (!is_new && layout.partitions < topic.partitions) return GrowTopic(client, topic.name, topic.partitions);
  return AwaitUsable(client, topic);
}

}  // namespace

absl::Status GrowTopic(const KafkaClient& client, const std::string& topic, int partitions) {
  std::array<char, 512> error{};
  const std::unique_ptr<rd_kafka_NewPartitions_t, Destroyer<rd_kafka_NewPartitions_destroy>> wanted(
      rd_kafka_NewPartitions_new(topic.c_str(), partitions, error.data(), error.size()));
  if (!wanted) return Error(Code::kInvalidArgument, "topic {}: {}", topic, error.data());
  const KafkaQueue queue(rd_kafka_queue_new(client.get()));
  rd_kafka_NewPartitions_t* list = wanted.get();
  rd_kafka_CreatePartitions(client.get(), &list, 1, nullptr, queue.get());
  FP_RETURN_IF_ERROR(AwaitResult(client, queue, fmt::format("give the topic {} {} partitions", topic, partitions),
                                 RD_KAFKA_RESP_ERR_INVALID_PARTITIONS));
  return AwaitUsable(client, {topic, partitions});
}

absl::StatusOr<std::vector<CreatedTopic>> CreateTopics(const KafkaOptions& options, const TopicSettings& settings) {
  FP_ASSIGN_OR_RETURN(const auto client, KafkaClient::Create(options, {}));
  const absl::StatusOr<int32_t> existing = client->CountPartitions(options.segments_topic());
  if (!existing.ok() && !absl::IsFailedPrecondition(existing.status())) return existing.status();
  // If the segments were deleted, stored sessions still count on each partition that there was.
  const int before = existing.ok() ? *existing : client->CountPartitions(options.ended_topic()).value_or(0);
  const int partitions = settings.partitions.value_or(before != 0 ? before : kDefaultPartitions);

  std::vector<CreatedTopic> topics = {
      {options.segments_topic(), partitions}, {options.ended_topic(), partitions}, {options.workers_topic(), 1}};
  if (before > partitions) {
    return Error(Code::kAlreadyExists, "the topic {} exists with {} partitions, not {}, and Kafka cannot remove any",
                 topics[existing.ok() ? 0 : 1].name, before, partitions);
  }
  // The segments last, so that a worker that sees a partition finds its entries.
  for (CreatedTopic& topic : std::views::reverse(topics))
    FP_RETURN_IF_ERROR(Provide(*client, settings, /*is_segments=*/&topic == topics.data(), topic));
  return topics;
}

}  // namespace fleetprof
