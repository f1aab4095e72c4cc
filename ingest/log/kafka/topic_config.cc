#include "ingest/log/kafka/topic_config.h"

#include <span>

#include "base/text.h"

namespace fleetprof {
namespace {

using ConfigResource = std::unique_ptr<rd_kafka_ConfigResource_t, Destroyer<rd_kafka_ConfigResource_destroy>>;
using AdminOptions = std::unique_ptr<rd_kafka_AdminOptions_t, Destroyer<rd_kafka_AdminOptions_destroy>>;

// `send` and `results` are the two calls of one kind of request. The answer about the topic lives as long as `event`.
template <typename Send, typename Results>
absl::StatusOr<const rd_kafka_ConfigResource_t*> AskAboutTopic(const KafkaClient& client, const std::string& action,
                                                               rd_kafka_ConfigResource_t* topic, Send send,
                                                               Results results, KafkaEvent& event) {
  const KafkaQueue queue(rd_kafka_queue_new(client.get()));
  const AdminOptions options(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY));
  std::array<char, 256> ignored{};
  rd_kafka_AdminOptions_set_request_timeout(options.get(), KafkaClient::kTimeoutMs, ignored.data(), ignored.size());
  send(client.get(), &topic, 1, options.get(), queue.get());
  event.reset(rd_kafka_queue_poll(queue.get(), -1));
  FP_RETURN_IF_ERROR(client.Check(action, rd_kafka_event_error(event.get())));
  size_t count = 0;
  const rd_kafka_ConfigResource_t** answers = results(event.get(), &count);
  if (count != 1) return Error(Code::kUnavailable, "cannot {}: Kafka's answer is empty", action);
  const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(*answers);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return *answers;
  return Error(Code::kFailedPrecondition, "cannot {}: {}", action, rd_kafka_ConfigResource_error_string(*answers));
}

}  // namespace

int64_t TopicDescription::Number(const std::string& key) const {
  const auto found = all.find(key);
  return found == all.end() ? -1 : ParseInt(found->second).value_or(-1);
}

absl::StatusOr<TopicDescription> DescribeTopic(const KafkaClient& client, const std::string& topic) {
  const ConfigResource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  KafkaEvent event;
  FP_ASSIGN_OR_RETURN(const rd_kafka_ConfigResource_t* answer,
                      AskAboutTopic(client, "read the settings of " + topic, resource.get(), rd_kafka_DescribeConfigs,
                                    rd_kafka_DescribeConfigs_result_resources, event));
  size_t count = 0;
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(answer, &count);
  TopicDescription description;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value == nullptr) continue;
    description.all[rd_kafka_ConfigEntry_name(entry)] = value;
    if (rd_kafka_ConfigEntry_source(entry) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG)
      description.own[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return description;
}

absl::Status ConfigureTopic(const KafkaClient& client, const std::string& topic, const TopicConfig& own) {
  const ConfigResource resource(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  for (const auto& [key, value] : own) rd_kafka_ConfigResource_set_config(resource.get(), key.c_str(), value.c_str());
  KafkaEvent event;
  return AskAboutTopic(client, "change the settings of " + topic, resource.get(), rd_kafka_AlterConfigs,
                       rd_kafka_AlterConfigs_result_resources, event)
      .status();
}

}  // namespace fleetprof
