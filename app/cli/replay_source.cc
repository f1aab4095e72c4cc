#include "app/cli/replay_source.h"

#include <set>

#include "app/flags/terminal.h"
#include "ingest/replay/log_index.h"

namespace fleetprof {

absl::StatusOr<pb::LogPage> ReplaySource::ReadPage(const pb::LogRange& range) {
  pb::LogPage page;
  FP_RETURN_IF_ERROR(client_.CallInternal("cluster/log", range, page));
  return page;
}

absl::StatusOr<ReplaySource::Found> ReplaySource::FindSessions(pb::Selector selector, bool may_read_log) {
  constexpr uint32_t kPageSessions = 2000;
  std::map<std::string, SessionParts> sessions;
  std::set<std::string> doubts;
  pb::PartListing page;
  selector.set_limit(kPageSessions);
  for (size_t before = 0;; before = sessions.size()) {
    FP_RETURN_IF_ERROR(client_.CallInternal("cluster/parts", selector, page));
    partitions_ = static_cast<Partition>(page.partitions());
    doubts.insert(page.doubts().begin(), page.doubts().end());
    for (const pb::PartInfo& part : page.parts()) sessions[SessionKey(part.session())].push_back(part);
    if (sessions.size() - before < kPageSessions) break;
    selector.set_after_id(page.parts().rbegin()->session().id());
    selector.set_after_instance(page.parts().rbegin()->session().instance());
  }
  if (!doubts.empty() && may_read_log) {
    PrintWarning(*doubts.begin() + ", so the sessions are looked for in the log itself");
    ProgressLine progress("reading the log", 0);
    uint64_t read = 0;
    FP_ASSIGN_OR_RETURN(
        std::vector<SessionParts> indexed,
        IndexLog(*this, page.partitions(), selector, [&](uint64_t bytes) { progress.Update(read += bytes); }));
    for (SessionParts& session : indexed) {
      SessionParts& known = sessions[SessionKey(session[0].session())];
      if (known.empty() || known.back().state() != pb::PartInfo::CLOSED) known = std::move(session);
    }
    doubts.clear();
  }
  Found found{.doubts = {doubts.begin(), doubts.end()}};
  for (auto& [key, session] : sessions) found.sessions.push_back(std::move(session));
  if (!selector.session_id().empty() && found.sessions.size() > 1) {
    const auto arrival = [](const SessionParts& session) { return session[0].first_receipt_ns(); };
    found.sessions = {*std::ranges::max_element(found.sessions, {}, arrival)};
  }
  return found;
}

absl::Status ReplaySource::CheckInLog(const SessionParts& session) {
  for (const pb::PartInfo& part : session) {
    if (part.partition() >= partitions_)
      return Error(Code::kNotFound, "the log no longer has partition {}", part.partition());
    if (part.partition() != kNoPartition && !oldest_.contains(part.partition())) {
      pb::LogRange nothing;
      nothing.set_partition(part.partition());
      FP_ASSIGN_OR_RETURN(const pb::LogPage bounds, ReadPage(nothing));
      oldest_[part.partition()] = bounds.oldest();
    }
    FP_RETURN_IF_ERROR(fleetprof::CheckInLog(part, oldest_[part.partition()]));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
