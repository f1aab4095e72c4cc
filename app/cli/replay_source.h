#pragma once

#include "app/cli/api_client.h"
#include "ingest/replay/replayed_session.h"

namespace fleetprof {

// The log and its sessions, as a server or the cluster shows them. The client must outlive it.
class ReplaySource final : public LogReader {
 public:
  explicit ReplaySource(ApiClient& client) : client_(client) {}

  absl::StatusOr<pb::LogPage> ReadPage(const pb::LogRange& range) override;

  struct Found {
    // In order of id.
    std::vector<SessionParts> sessions;
    // Why there may be more.
    std::vector<std::string> doubts;
  };
  // Asks the workers. With `may_read_log`, if they cannot vouch for their list, it reads the whole log instead.
  absl::StatusOr<Found> FindSessions(pb::Selector selector, bool may_read_log);

  // OK if the log still has the start of each of its parts.
  absl::Status CheckInLog(const SessionParts& session);

 private:
  ApiClient& client_;
  Partition partitions_ = 0;
  std::map<Partition, Offset> oldest_;
};

}  // namespace fleetprof
