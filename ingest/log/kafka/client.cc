#include "ingest/log/kafka/client.h"

#include <array>
#include <span>
#include <thread>

#include "base/time.h"

namespace fleetprof {

PartitionList ListOfOne(const std::string& topic, Partition partition, Offset offset) {
  PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  return list;
}

absl::StatusOr<std::unique_ptr<KafkaClient>> KafkaClient::Create(const KafkaOptions& options, Setup setup) {
  std::vector<std::pair<std::string, std::string>> properties = {
      {"bootstrap.servers", options.brokers}, {"client.id", "fleetprof"},           {"socket.nagle.disable", "true"},
      {"allow.auto.create.topics", "false"},  {"reconnect.backoff.max.ms", "2000"}, {"log_level", "6"},
  };
  properties.insert(properties.end(), setup.properties.begin(), setup.properties.end());
  properties.insert(properties.end(), options.properties.begin(), options.properties.end());

  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  std::unique_ptr<KafkaClient> client(new KafkaClient(options, std::move(setup)));
  std::array<char, 512> error{};
  for (const auto& [key, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error.data(), error.size()) != RD_KAFKA_CONF_OK) {
      return Error(Code::kInvalidArgument, "Kafka property {}: {}", key, client->security_.Redact(error.data()));
    }
  }
  client->Connect(conf.get());
  client->handle_.reset(rd_kafka_new(client->setup_.type, conf.get(), error.data(), error.size()));
  if (!client->handle_)
    return Error(Code::kInvalidArgument, "cannot set up Kafka: {}", client->security_.Redact(error.data()));
  static_cast<void>(conf.release());  // NOLINT(bugprone-unused-return-value): the instance owns it now.
  if (client->setup_.type == RD_KAFKA_CONSUMER) rd_kafka_poll_set_consumer(client->get());
  return client;
}

void KafkaClient::Connect(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(conf, [](const rd_kafka_t* kafka, int level, const char* /*facility*/, const char* text) {
    constexpr int kDebugLevel = 7;  // Reached only with -X debug=...
    auto& self = *static_cast<KafkaClient*>(rd_kafka_opaque(kafka));
    level == kDebugLevel ? LogInfo(self.security_.Redact(text))
                         : self.NoteComplaint(level, self.security_.Redact(text));
  });
  if (setup_.on_rebalance) {
    rd_kafka_conf_set_rebalance_cb(
        conf, [](rd_kafka_t*, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t* list, void* self) {
          static_cast<KafkaClient*>(self)->setup_.on_rebalance(event, *list);
        });
  }
  if (setup_.on_delivery) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
      static_cast<KafkaClient*>(self)->setup_.on_delivery(*message);
    });
  }
}

void KafkaClient::NoteComplaint(int level, const std::string& text) {
  constexpr int kErrorLevel = 3;
  const std::lock_guard lock(mutex_);
  std::string advice = security_.AdviceFor(text);
  // A wrong security.protocol is not logged as an error, and "brokers are down" follows the complaint that says why.
  const bool says_less =
      !advice_.empty() && SteadyNow() - complaint_time_ < kMinute && text.ends_with("brokers are down");
  if (advice.empty() && (level > kErrorLevel || says_less)) return;
  complaint_ = text;
  complaint_time_ = SteadyNow();
  advice_ = std::move(advice);
}

absl::Status KafkaClient::Check(std::string_view action, rd_kafka_resp_err_t error) const {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  const bool recent = !complaint_.empty() && SteadyNow() - complaint_time_ < kMinute;
  return Error(Code::kUnavailable, "Kafka at {}: cannot {}: {}{}{}", brokers_, action, rd_kafka_err2str(error),
               recent ? " (" + complaint_ + ")" : "", recent && !advice_.empty() ? "; " + advice_ : "");
}

absl::StatusOr<int32_t> KafkaClient::CountPartitions(const std::string& topic) const {
  FP_ASSIGN_OR_RETURN(const Layout layout, ReadLayout(topic));
  if (layout.partitions != 0) return layout.partitions;
  return Error(Code::kFailedPrecondition, "Kafka has no topic {}; run: fleetprof topics create --brokers {}", topic,
               brokers_);
}

absl::StatusOr<KafkaClient::Layout> KafkaClient::ReadLayout(const std::string& topic) const {
  const std::string action = "look up the topic " + topic;
  const std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>> handle(
      rd_kafka_topic_new(get(), topic.c_str(), nullptr));
  if (!handle) return Check(action, rd_kafka_last_error());
  const rd_kafka_metadata_t* received = nullptr;
  FP_RETURN_IF_ERROR(Check(action, rd_kafka_metadata(get(), 0, handle.get(), &received, kTimeoutMs)));
  const std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>> metadata(received);
  Layout layout{.brokers = metadata->broker_cnt};
  if (metadata->topic_cnt != 1 || metadata->topics[0].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return layout;
  FP_RETURN_IF_ERROR(Check(action, metadata->topics[0].err));
  layout.partitions = metadata->topics[0].partition_cnt;
  for (const rd_kafka_metadata_partition_t& each : std::span(metadata->topics[0].partitions, layout.partitions))
    layout.copies = layout.copies == 0 ? each.replica_cnt : std::min(layout.copies, each.replica_cnt);
  return layout;
}

absl::Status KafkaClient::ResolveOffsets(rd_kafka_topic_partition_list_t& list) const {
  // While a partition changes its leader, this fails at once, and soon works again.
  const Nanos deadline = SteadyNow() + (3 * kSecond);
  while (true) {
    const PartitionList attempt(rd_kafka_topic_partition_list_copy(&list));
    absl::Status resolved = ResolveOffsetsOnce(*attempt);
    for (int i = 0; resolved.ok() && i < list.cnt; ++i) list.elems[i].offset = attempt->elems[i].offset;
    if (resolved.ok() || SteadyNow() > deadline) return resolved;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    // This also refreshes who the leaders are.
    if (absl::Status counted = CountPartitions(list.elems[0].topic).status(); !counted.ok()) return counted;
  }
}

absl::Status KafkaClient::ResolveOffsetsOnce(rd_kafka_topic_partition_list_t& list) const {
  const std::string action = fmt::format("read the offsets of {}", list.elems[0].topic);
  FP_RETURN_IF_ERROR(Check(action, rd_kafka_offsets_for_times(get(), &list, kTimeoutMs)));
  for (const rd_kafka_topic_partition_t& entry : std::span(list.elems, list.cnt)) {
    // An entry that no broker answered for is left as it was.
    FP_RETURN_IF_ERROR(Check(action, entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset < 0
                                         ? RD_KAFKA_RESP_ERR__TIMED_OUT
                                         : entry.err));
  }
  return absl::OkStatus();
}

// Not rd_kafka_query_watermark_offsets, which in this librdkafka outlasts its time-out while the broker is down.
absl::StatusOr<std::pair<Offset, Offset>> KafkaClient::Watermarks(const std::string& topic, Partition partition) const {
  const PartitionList oldest = ListOfOne(topic, partition, RD_KAFKA_OFFSET_BEGINNING);
  const PartitionList end = ListOfOne(topic, partition, RD_KAFKA_OFFSET_END);
  FP_RETURN_IF_ERROR(ResolveOffsets(*oldest));
  FP_RETURN_IF_ERROR(ResolveOffsets(*end));
  return std::pair(oldest->elems[0].offset, end->elems[0].offset);
}

}  // namespace fleetprof
