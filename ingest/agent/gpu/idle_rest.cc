#include "ingest/agent/gpu/idle_rest.h"

#include <algorithm>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

Nanos IdleRest::NeededBy(const std::string& device) {
  if (ReadText(device + "/power/control") != "auto") return 0;
  // NVIDIA's driver keeps a timer of its own.
  const int64_t delay_ms = ReadNumber(device + "/power/autosuspend_delay_ms").value_or(0);
  return delay_ms > 0 ? (std::min<int64_t>(delay_ms, 55'000) * kMillisecond) + (3 * kSecond) : 30 * kSecond;
}

void IdleRest::NoteReading(bool is_idle, Nanos needed, Nanos now) {
  constexpr int kMostPatience = 3600;
  idle_readings_ = is_idle && needed != 0 ? idle_readings_ + 1 : 0;
  if (idle_readings_ < patience_) return;
  idle_readings_ = 0;
  patience_ = std::min(4 * patience_, kMostPatience);
  until_ = now + needed;
}

}  // namespace fleetprof::agent
