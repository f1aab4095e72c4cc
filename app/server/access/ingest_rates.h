#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "app/server/access/caller.h"
#include "app/server/access/refusals.h"
#include "base/time.h"

namespace fleetprof {

// Limits what each caller but an admin sends through this process: for each device, and since a fleet may share a
// token, several times that in all. After a quiet time, a minute's worth passes at once. Thread-safe.
class IngestRates {
 public:
  // A thousand times an agent's pace.
  static constexpr int64_t kDefaultMegabytesPerSecond = 8;
  static constexpr int64_t kDevicesWorthInAll = 8;

  // 0 is no limit.
  explicit IngestRates(int64_t bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  using BytesByDevice = std::map<std::string, int64_t>;
  // All or nothing. Whoever is within the limits may go past them with one request, and then waits for longer.
  std::optional<Refusal> Admit(const Caller& caller, const BytesByDevice& sent);

 private:
  const int64_t bytes_per_second_;
  std::mutex mutex_;
  // When, on the steady clock, each would have sent its bytes at the allowed pace. The device is empty for the whole.
  std::map<std::pair<std::string, std::string>, Nanos> paid_until_;
  Nanos swept_ = 0;
};

}  // namespace fleetprof
