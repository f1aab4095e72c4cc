#pragma once

#include <functional>
#include <map>
#include <vector>

#include "ingest/log/part_scanner.h"

namespace fleetprof {

// A session to replay: its parts, which is never empty.
using SessionParts = std::vector<pb::PartInfo>;

// How a replay goes. Both are called on the thread that runs it.
struct ReplayObserver {
  // The bytes of segments that were replayed since the last call.
  std::function<void(uint64_t bytes)> on_progress;
  // Once for each part.
  std::function<void(const pb::PartInfo& part, const absl::Status& outcome)> on_part;
};

inline std::map<Partition, std::vector<pb::PartInfo>> PartsByPartition(const std::vector<SessionParts>& sessions) {
  std::map<Partition, std::vector<pb::PartInfo>> parts;
  for (const SessionParts& session : sessions) {
    for (const pb::PartInfo& part : session) parts[part.partition()].push_back(part);
  }
  return parts;
}

}  // namespace fleetprof
