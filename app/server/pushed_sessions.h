#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "ingest/log/log.h"
#include "ingest/log/record_packer.h"

namespace fleetprof {

// Clients that know nothing of sessions push a profile every few seconds. This puts those of one device and labels into
// one session at a time, which it closes after 15 minutes, when the client has gone, and when it is destroyed. The log
// must outlive it. Thread-safe.
class PushedSessions {
 public:
  explicit PushedSessions(LogWriter& log);
  ~PushedSessions();

  // Returns once the log has the ProfileData messages. The header's id starts that of the session.
  absl::Status Add(const pb::SessionHeader& client, const std::vector<std::string>& messages);

 private:
  struct Stream {
    std::mutex mutex;
    // Absent between two sessions.
    std::optional<RecordPacker> packer;
    Nanos began = 0;
    Nanos last_push = 0;
  };

  // These need the stream's mutex.
  absl::Status Begin(pb::SessionHeader header, Stream& stream);
  static void Close(Stream& stream);
  void CloseIdle(Nanos before);

  LogWriter& log_;
  std::mutex mutex_;
  // By the client's header.
  std::map<std::string, std::shared_ptr<Stream>> streams_;
  std::jthread closer_;
};

}  // namespace fleetprof
