#include "app/cli/shared_flags.h"
#include "app/flags/terminal.h"
#include "ingest/log/kafka/topics.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Create(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const KafkaOptions kafka, ReadKafkaOptions(arguments));
  TopicSettings settings;
  FP_ASSIGN_OR_RETURN(settings.retention, arguments.Duration("retention"));
  if (arguments.Has("partitions")) {
    FP_ASSIGN_OR_RETURN(settings.partitions, arguments.Int("partitions", 1, 10'000));
  }
  if (arguments.Has("replication-factor")) {
    FP_ASSIGN_OR_RETURN(const int64_t factor, arguments.Int("replication-factor", 1, 100));
    settings.replication_factor = static_cast<int>(factor);
  }
  FP_ASSIGN_OR_RETURN(const std::vector<CreatedTopic> topics, CreateTopics(kafka, settings));
  for (const CreatedTopic& topic : topics) {
    const std::string_view change = topic.partitions_before == 0 ? "created" : "grown";
    FP_RETURN_IF_ERROR(PrintResult(fmt::format("{} {}, with {}\n", topic.name,
                                               topic.partitions_before == topic.partitions ? "exists" : change,
                                               Counted(topic.partitions, "partition"))));
  }
  return Exit::kSuccess;
}

}  // namespace

Command TopicsCreateCommand() {
  return {"topics create", "Create those of fleetprof's Kafka topics that are missing, or add partitions to them.",
          Join({KafkaFlags(),
                {{"partitions", "N", "The most workers that a replica can use. Default: 12"},
                 {"replication-factor", "N", "Kafka's copies of each partition. Default: the broker's"},
                 {"retention", "TIME", "How long Kafka keeps records. It must exceed 6 hours plus the longest outage.",
                  "7d"}}}),
          Create};
}

}  // namespace fleetprof
