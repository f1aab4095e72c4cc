#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingest/log/log.h"
#include "proto/sequence_set.h"
#include "query/read/block_source.h"
#include "query/read/coverage.h"

namespace fleetprof {

// Where a query service finds its data. The functions must be thread-safe.
struct DataPlaces {
  std::function<absl::StatusOr<Sources>()> sources;
  // Gives no partition for a store that is queried without its log.
  std::function<absl::StatusOr<EndOffsets>()> end_offsets;
  // Of records that the log has, one a partition, the partitions of those that it received before the time.
  std::function<absl::StatusOr<std::vector<Partition>>(const EndOffsets& records, Nanos time)> received_before;
  // A partition may then have sessions although the log has no record of it.
  bool has_bucket = false;
};

struct PlannedPart {
  pb::PartInfo info;
  // Those that have it; none if it is missing.
  Sources holders;
  // Those of them that have it in a summary.
  std::vector<const BlockSource*> summarisers;
  // One of the plan's summaries has its series.
  bool is_covered = false;

  pb::PartRef ref() const;
};

struct PlannedDay {
  pb::DaySummary summary;
  std::shared_ptr<BlockSource> source;
  uint64_t run = 0;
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
  // If the selector asks for summaries. The sessions that they hold may then be left out of the above.
  std::vector<PlannedDay> days;
  // The devices of which the sources have different summaries, and whose sessions are therefore all listed.
  std::set<std::string> disputed;
  // Those that answered, and why the others did not.
  Sources sources;
  std::vector<std::pair<std::shared_ptr<BlockSource>, absl::Status>> silent;
  bool has_bucket = false;
  // A source stopped answering while the plan was made.
  bool has_changed = false;
  // Says whether the list is whole. What the listed sessions lack is added by NoteSessionLosses.
  Coverage coverage;
  // The partitions that nobody has read to their end: how far the best has come, if there is one, and that end.
  std::map<Partition, std::pair<std::optional<pb::PartitionProgress>, Offset>> unread;
};

// Notes the log's end, gives the workers up to `wait` to read that far, and finds the selected sessions and who holds
// their parts. A session id without an instance means its newest instance. Fails only if no source can be found at all.
absl::StatusOr<Plan> MakePlan(const DataPlaces& places, const pb::Selector& selector, Nanos wait);

// Goes on from "partition N".
std::string DescribeLoss(const pb::LostRange& lost);

// For answers that read the sessions' data: adds their missing parts, gaps and damage.
void NoteSessionLosses(Plan& plan);
// And the events that their open parts hold back. An agent's have no counters.
void NoteHeldBackEvents(Plan& plan, bool only_counters);

}  // namespace fleetprof
