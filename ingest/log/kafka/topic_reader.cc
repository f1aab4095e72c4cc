#include "ingest/log/kafka/topic_reader.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxIdleClients = 3;

absl::StatusOr<Offset> ReadAssigned(const KafkaClient& client, const std::string& topic, Offset end,
                                    const TopicReader::Visitor& visit) {
  while (true) {
    const KafkaMessage message(rd_kafka_consumer_poll(client.get(), KafkaClient::kTimeoutMs));
    if (!message) return client.Check("read " + topic, RD_KAFKA_RESP_ERR__TIMED_OUT);
    const bool is_at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_at_end) FP_RETURN_IF_ERROR(client.Check("read " + topic, message->err));
    if (message->offset >= end) return end;
    if (is_at_end) continue;
    FP_ASSIGN_OR_RETURN(const bool goes_on, visit(*message));
    if (!goes_on || message->offset + 1 == end) return message->offset + 1;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<KafkaClient>> TopicReader::TakeClient() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    std::unique_ptr<KafkaClient> client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }
  // librdkafka wants a group id even where none is joined.
  return KafkaClient::Create(options_, {.type = RD_KAFKA_CONSUMER,
                                        .properties = {{"group.id", options_.group()},
                                                       {"enable.auto.commit", "false"},
                                                       {"enable.partition.eof", "true"},
                                                       {"auto.offset.reset", "earliest"},
                                                       {"check.crcs", "true"},
                                                       {"queued.max.messages.kbytes", "32768"},
                                                       {"fetch.wait.max.ms", "10"}}});
}

absl::StatusOr<TopicReader::Position> TopicReader::Read(const std::string& topic, Partition partition, Offset begin,
                                                        Offset end, const Visitor& visit) {
  // A client that has failed is not kept: it may believe in brokers or topics that are gone.
  FP_ASSIGN_OR_RETURN(std::unique_ptr<KafkaClient> client, TakeClient());
  FP_ASSIGN_OR_RETURN(const auto marks, client->Watermarks(topic, partition));
  Position position{std::max(begin, marks.first), marks.first, marks.second};
  if (position.next < std::min(end, position.end)) {
    FP_RETURN_IF_ERROR(client->Check("read " + topic,
                                     rd_kafka_assign(client->get(), ListOfOne(topic, partition, position.next).get())));
    const absl::StatusOr<Offset> next = ReadAssigned(*client, topic, std::min(end, position.end), visit);
    rd_kafka_assign(client->get(), nullptr);
    FP_ASSIGN_OR_RETURN(position.next, next);
  }
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMaxIdleClients) idle_.push_back(std::move(client));
  return position;
}

absl::StatusOr<Offset> TopicReader::ReadToEnd(const std::string& topic, Partition partition, Offset begin,
                                              const Visitor& visit) {
  FP_ASSIGN_OR_RETURN(const Position position,
                      Read(topic, partition, begin, std::numeric_limits<Offset>::max(), visit));
  return begin > position.end ? ReadToEnd(topic, partition, 0, visit) : position.next;
}

}  // namespace fleetprof
