#pragma once

#include <string>
#include <vector>

#include "proto/sequence_set.h"
#include "query/cluster/cluster.h"

namespace fleetprof {

struct PlannedPart {
  pb::PartInfo info;
  // Those that can answer for it; none if it is missing.
  Nodes holders;

  pb::PartRef ref() const;
};

struct PlannedSession {
  // In the order of their records, without overlaps, and never empty.
  std::vector<PlannedPart> parts;
  SequenceSet sequences;

  const pb::SessionHeader& header() const { return parts.front().info.session(); }
  // In Unix time; nothing if it has no row with a time.
  std::optional<TimeRange> span() const;
  pb::PartInfo::State state() const;
};

struct Plan {
  // In order of id and instance.
  std::vector<PlannedSession> sessions;
  // Those that answered, and why the others did not.
  Nodes nodes;
  std::vector<std::pair<std::shared_ptr<Node>, absl::Status>> silent;
  // A node stopped answering while the plan was made.
  bool has_changed = false;
  // Says whether the list is whole. What the listed sessions lack is added by NoteSessionLosses.
  Coverage coverage;
  // The partitions that nobody has read to their end: how far the best has come, if there is one, and that end.
  std::map<Partition, std::pair<std::optional<pb::PartitionProgress>, Offset>> unread;
};

// Notes the log's end, gives the workers up to `wait` to read that far, and finds the selected sessions and who holds
// their parts. A session id without an instance means its newest instance. Fails only if no node can be found at all.
absl::StatusOr<Plan> MakePlan(const Cluster& cluster, const pb::Selector& selector, Nanos wait);

// Goes on from "partition N".
std::string DescribeLoss(const pb::LostRange& lost);

// For answers that read the sessions' data: adds their missing parts, gaps and damage.
void NoteSessionLosses(Plan& plan);

}  // namespace fleetprof
