#include "app/cli/shared_flags.h"
#include "app/flags/terminal.h"
#include "base/text.h"
#include "ingest/log/kafka/topics.h"

namespace fleetprof {
namespace {

std::string DescribeOutcome(const CreatedTopic& topic) {
  const std::string_view change = topic.partitions_before == 0 ? "created" : "grown";
  std::string text =
      fmt::format("{} {}, with {}", topic.name, topic.partitions_before == topic.partitions ? "exists" : change,
                  Counted(topic.partitions, "partition"));
  for (const auto& [key, value] : topic.changed) text += fmt::format("; {} is now {}", key, value);
  return text + '\n';
}

absl::StatusOr<Exit> Create(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const KafkaOptions kafka, ReadKafkaOptions(arguments));
  TopicSettings settings;
  if (arguments.Has("retention")) {
    FP_ASSIGN_OR_RETURN(settings.retention, arguments.DurationWithUnit("retention"));
  }
  if (arguments.Has("partitions")) {
    FP_ASSIGN_OR_RETURN(settings.partitions, arguments.Int("partitions", 1, 10'000));
  }
  if (arguments.Has("replication-factor")) {
    FP_ASSIGN_OR_RETURN(const int64_t factor, arguments.Int("replication-factor", 1, 100));
    settings.replication_factor = static_cast<int>(factor);
  }
  FP_ASSIGN_OR_RETURN(const std::vector<CreatedTopic> topics, CreateTopics(kafka, settings));
  for (const CreatedTopic& topic : topics) FP_RETURN_IF_ERROR(PrintResult(DescribeOutcome(topic)));
  for (const CreatedTopic& topic : topics) {
    if (!topic.wanted_copies) continue;
    const std::string shortfall =
        fmt::format("{} has a replication factor of {}, not {}; only Kafka's kafka-reassign-partitions can raise it",
                    topic.name, topic.copies, *topic.wanted_copies);
    if (settings.replication_factor) return absl::FailedPreconditionError(shortfall);
    PrintWarning(shortfall);
  }
  return Exit::kSuccess;
}

}  // namespace

Command TopicsCreateCommand() {
  return {"topics create", "Create those of fleetprof's Kafka topics that are missing, and correct the others.",
          Join({KafkaFlags(),
                {{"partitions", "N", "The most workers that a replica can use. Default: 12"},
                 {"replication-factor", "N",
                  "Kafka's copies of each partition. Default: 3, or as many as there are brokers"},
                 {"retention", "TIME",
                  "How long Kafka keeps records. It must exceed 6 hours plus the longest outage. Default: as it is, or "
                  "7d"}}}),
          Create};
}

}  // namespace fleetprof
