#include "ingest/agent/profile/process_family.h"

#include <map>

#include "ingest/machine/process_identity.h"

namespace fleetprof::agent {

void ProcessFamily::Scan() {
  FileReader reader;
  std::vector<int32_t> found;
  std::multimap<int32_t, int32_t> children;
  for (const int32_t pid : ListNumbers("/proc").value_or(std::vector<int32_t>())) {
    if (members_.contains(pid)) {
      found.push_back(pid);
    } else if (const auto stat = ProcessStat::Parse(reader.ReadPiece(fmt::format("/proc/{}/stat", pid)).value_or(""))) {
      children.emplace(stat->parent, pid);
    }
  }
  for (size_t i = 0; i < found.size(); ++i) {
    for (auto [child, end] = children.equal_range(found[i]); child != end; ++child) found.push_back(child->second);
  }
  members_ = {found.begin(), found.end()};
}

bool ProcessFamily::Admit(const PerfRecord& record) {
  if (record.kind == PerfRecord::Kind::kFork && record.pid == record.tid) {
    if (members_.contains(record.parent_pid)) {
      members_.insert(record.pid);
    } else {
      // The pid of a member that has gone is a stranger's now.
      members_.erase(record.pid);
    }
  }
  return members_.contains(record.pid);
}

}  // namespace fleetprof::agent
