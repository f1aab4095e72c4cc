#include "ingest/log/kafka/group_consumer.h"

#include <span>

#include "ingest/log/kafka/client.h"

namespace fleetprof {
namespace {

class GroupConsumer final : public LogConsumer {
 public:
  GroupConsumer(std::string topic, Listener& listener) : topic_(std::move(topic)), listener_(listener) {}

  ~GroupConsumer() override {
    closing_ = true;
    if (client_) rd_kafka_consumer_close(client_->get());
  }

  absl::Status Subscribe(const KafkaOptions& options) {
    KafkaClient::Setup setup{
        .type = RD_KAFKA_CONSUMER,
        .properties =
            {
                {"group.id", options.group()},
                // Eager: librdkafka before 2.10 can hang, or lose its assignment, in cooperative rebalances.
                {"partition.assignment.strategy", "range"},
                {"enable.auto.commit", "false"},
                {"enable.auto.offset.store", "false"},
                // So that the worker starts over, and finds out whether records expired or the topic is new.
                {"auto.offset.reset", "error"},
                // Finds partitions that were added.
                {"topic.metadata.refresh.interval.ms", "5000"},
                {"check.crcs", "true"},
                {"session.timeout.ms", "10000"},
                {"heartbeat.interval.ms", "1000"},
                // Also bounds the stall after the fetch queue was full, which is up to 1 s before librdkafka 2.2.
                {"fetch.wait.max.ms", "100"},
                {"queued.max.messages.kbytes", "131072"},
            },
        .on_rebalance = [this](rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t& list) {
          Rebalance(event, list);
        }};
    FP_ASSIGN_OR_RETURN(client_, KafkaClient::Create(options, std::move(setup)));
    const PartitionList topics = ListOfOne(topic_, RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID);
    return client_->Check("subscribe to " + topic_, rd_kafka_subscribe(client_->get(), topics.get()));
  }

  absl::Status Poll(Nanos timeout) override {
    const KafkaMessage message(rd_kafka_consumer_poll(client_->get(), static_cast<int>(timeout / kMillisecond)));
    FP_RETURN_IF_ERROR(rebalanced_);
    if (!message) return absl::OkStatus();
    FP_RETURN_IF_ERROR(client_->Check("read " + topic_, message->err));
    return listener_.OnMessage(
        {message->partition, message->offset, ReceiptOf(*message), std::string(PayloadOf(*message))});
  }

  // Before librdkafka 2.4, resuming a partition that is not paused delivers it again.
  absl::Status SetPaused(bool paused) override {
    if (std::exchange(is_paused_, paused) == paused) return absl::OkStatus();
    rd_kafka_topic_partition_list_t* assigned = nullptr;
    FP_RETURN_IF_ERROR(client_->Check("list the partitions", rd_kafka_assignment(client_->get(), &assigned)));
    const PartitionList list(assigned);
    return client_->Check("pause or resume", (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(
                                                 client_->get(), list.get()));
  }

  absl::Status Commit(Partition partition, Offset offset) override {
    // Without waiting: a commit that is lost only makes the next owner read more.
    const PartitionList list = ListOfOne(topic_, partition, offset);
    return client_->Check("commit an offset", rd_kafka_commit(client_->get(), list.get(), /*async=*/1));
  }

 private:
  void Rebalance(rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t& list) {
    // A partition would stay paused through a revocation.
    rebalanced_.Update(SetPaused(false));
    if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS && !closing_) {
      rebalanced_.Update(Assign(list));
      if (rebalanced_.ok()) return;
    }
    listener_.OnRevoked();
    rd_kafka_assign(client_->get(), nullptr);
  }

  absl::Status Assign(rd_kafka_topic_partition_list_t& list) {
    if (list.cnt > 0) {
      FP_RETURN_IF_ERROR(client_->Check("read the committed offsets",
                                        rd_kafka_committed(client_->get(), &list, KafkaClient::kTimeoutMs)));
    }
    std::vector<Assignment> assignments;
    for (const rd_kafka_topic_partition_t& assigned : std::span(list.elems, list.cnt)) {
      FP_RETURN_IF_ERROR(client_->Check("read a committed offset", assigned.err));
      FP_ASSIGN_OR_RETURN(const auto marks, client_->Watermarks(topic_, assigned.partition));
      assignments.push_back({assigned.partition, assigned.offset < 0 ? std::nullopt : std::optional(assigned.offset),
                             marks.first, marks.second});
    }
    FP_ASSIGN_OR_RETURN(const std::vector<Offset> starts, listener_.OnAssigned(assignments));
    // Start offsets go into the list, since seeking from here is unreliable before librdkafka 2.1.
    for (int i = 0; i < list.cnt; ++i) list.elems[i].offset = starts[i];
    return client_->Check("take the partitions", rd_kafka_assign(client_->get(), &list));
  }

  const std::string topic_;
  Listener& listener_;
  absl::Status rebalanced_;
  bool closing_ = false;
  bool is_paused_ = false;
  std::unique_ptr<KafkaClient> client_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LogConsumer>> JoinKafkaGroup(const KafkaOptions& options,
                                                            LogConsumer::Listener& listener) {
  auto consumer = std::make_unique<GroupConsumer>(options.segments_topic(), listener);
  FP_RETURN_IF_ERROR(consumer->Subscribe(options));
  return consumer;
}

}  // namespace fleetprof
