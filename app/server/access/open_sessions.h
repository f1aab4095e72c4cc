#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "app/server/access/refusals.h"
#include "base/time.h"
#include "proto/record.pb.h"

namespace fleetprof {

struct OpenSessionLimit {
  size_t per_device = 1000;
  // After which workers have sealed a session.
  Nanos silence = 10 * kMinute;
};

// Limits the sessions that each device has open through this process, since each costs a worker memory. It knows only
// the records that it has seen since it started. Thread-safe.
class OpenSessions {
 public:
  // Of all devices together, which bounds this table.
  static constexpr size_t kMaxSessions = 500'000;

  // What a batch does to its sessions.
  class Changes {
   public:
    void Add(const pb::SessionHeader& session, bool closes);

   private:
    friend class OpenSessions;
    // By device, and by a hash of the session's name.
    std::map<std::string, std::map<size_t, bool>> closes_;
  };

  explicit OpenSessions(OpenSessionLimit limit) : limit_(limit) {}

  // All or nothing. A batch that opens no more sessions than it closes is always admitted.
  std::optional<Refusal> Admit(const Changes& changes);

 private:
  void ForgetSilent(Nanos now);

  const OpenSessionLimit limit_;
  std::mutex mutex_;
  // The time of each session's last record.
  std::unordered_map<std::string, std::map<size_t, Nanos>> devices_;
  int64_t size_ = 0;
  Nanos swept_ = 0;
};

}  // namespace fleetprof
