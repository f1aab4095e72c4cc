#include "ingest/log/kafka/producer.h"

#include <thread>

namespace fleetprof {
namespace {

// What one Send waits for.
struct Deliveries {
  size_t pending = 0;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
};

bool IsDead(const KafkaClient& client) {
  return rd_kafka_fatal_error(client.get(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR;
}

}  // namespace

struct KafkaProducer::Instance {
  std::unique_ptr<KafkaClient> client;
  std::jthread poller;
};

absl::StatusOr<std::shared_ptr<KafkaProducer::Instance>> KafkaProducer::Current() {
  std::shared_ptr<Instance> dead;  // Destroyed after the lock is released, since its poller may be waiting for it.
  const std::lock_guard lock(mutex_);
  if (instance_ && !IsDead(*instance_->client)) return instance_;
  dead = std::move(instance_);
  auto fresh = std::make_shared<Instance>();
  const auto on_delivery = [this](const rd_kafka_message_t& message) {
    const std::lock_guard delivery_lock(mutex_);
    auto& deliveries = *static_cast<Deliveries*>(message._private);
    if (deliveries.error == RD_KAFKA_RESP_ERR_NO_ERROR) deliveries.error = message.err;
    if (--deliveries.pending == 0) delivered_.notify_all();
  };
  FP_ASSIGN_OR_RETURN(fresh->client, KafkaClient::Create(options_, {.properties = {{"enable.idempotence", "true"},
                                                                                   {"compression.type", "lz4"},
                                                                                   {"linger.ms", "1"},
                                                                                   {"message.timeout.ms", "30000"}},
                                                                    .on_delivery = on_delivery}));
  fresh->poller = std::jthread([kafka = fresh->client->get()](const std::stop_token& stop) {
    while (!stop.stop_requested()) rd_kafka_poll(kafka, 50);
  });
  return instance_ = fresh;
}

absl::StatusOr<std::shared_ptr<const KafkaClient>> KafkaProducer::client() {
  FP_ASSIGN_OR_RETURN(const std::shared_ptr<Instance> instance, Current());
  return std::shared_ptr<const KafkaClient>(instance, instance->client.get());
}

absl::Status KafkaProducer::Send(const std::string& topic, std::span<const Message> messages) {
  for (int attempt = 1;; ++attempt) {
    FP_ASSIGN_OR_RETURN(const std::shared_ptr<Instance> instance, Current());
    absl::Status sent = SendOnce(*instance, topic, messages);
    if (sent.ok() || attempt == 2 || !IsDead(*instance->client)) return sent;
  }
}

absl::Status KafkaProducer::SendOnce(Instance& instance, const std::string& topic, std::span<const Message> messages) {
  Deliveries deliveries;
  std::unique_lock lock(mutex_);
  for (const Message& message : messages) {
    // The caller's bytes outlive the delivery, so librdkafka need not copy them; it only lacks const.
    void* value = const_cast<char*>(message.value.data());  // Null for a tombstone.
    deliveries.error = rd_kafka_producev(
        instance.client->get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_PARTITION(message.partition),
        RD_KAFKA_V_KEY(message.key.data(), message.key.size()), RD_KAFKA_V_VALUE(value, message.value.size()),
        RD_KAFKA_V_OPAQUE(&deliveries), RD_KAFKA_V_END);
    if (deliveries.error != RD_KAFKA_RESP_ERR_NO_ERROR) break;
    ++deliveries.pending;
  }
  delivered_.wait(lock, [&] { return deliveries.pending == 0; });
  return instance.client->Check("write to " + topic, deliveries.error);
}

}  // namespace fleetprof
