#include "ingest/log/kafka/topic_reader.h"

namespace fleetprof {

absl::StatusOr<Offset> TopicReader::ReadToEnd(const std::string& topic, Partition partition, Offset from,
                                              const Visitor& visit) {
  const std::lock_guard lock(mutex_);
  if (!client_) {
    // librdkafka wants a group id even where none is joined.
    FP_ASSIGN_OR_RETURN(client_, KafkaClient::Create(options_, {.type = RD_KAFKA_CONSUMER,
                                                                .properties = {{"group.id", options_.group()},
                                                                               {"enable.auto.commit", "false"},
                                                                               {"enable.partition.eof", "true"},
                                                                               {"auto.offset.reset", "earliest"},
                                                                               {"check.crcs", "true"},
                                                                               {"fetch.wait.max.ms", "10"}}}));
  }
  FP_ASSIGN_OR_RETURN(const auto marks, client_->Watermarks(topic, partition));
  const Offset start = std::max(from, marks.first);
  if (start >= marks.second) return marks.second;
  FP_RETURN_IF_ERROR(
      client_->Check("read " + topic, rd_kafka_assign(client_->get(), ListOfOne(topic, partition, start).get())));
  absl::StatusOr<Offset> next = ReadAssigned(topic, marks.second, visit);
  rd_kafka_assign(client_->get(), nullptr);
  return next;
}

absl::StatusOr<Offset> TopicReader::ReadAssigned(const std::string& topic, Offset end, const Visitor& visit) {
  while (true) {
    const KafkaMessage message(rd_kafka_consumer_poll(client_->get(), KafkaClient::kTimeoutMs));
    if (!message) return client_->Check("read " + topic, RD_KAFKA_RESP_ERR__TIMED_OUT);
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (message->offset >= end) return message->offset;
      continue;
    }
    FP_RETURN_IF_ERROR(client_->Check("read " + topic, message->err));
    FP_RETURN_IF_ERROR(visit(KeyOf(*message), PayloadOf(*message)));
    if (message->offset + 1 >= end) return message->offset + 1;
  }
}

}  // namespace fleetprof
