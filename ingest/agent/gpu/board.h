#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "base/time.h"
#include "ingest/agent/gpu/reading.h"
#include "proto/track_names.h"

namespace fleetprof::agent {

// Where the GPU sources, each on its own thread, leave their readings for the plugin that writes them. So a machine's
// GPUs share one time, two sources of one GPU count it once, and a driver that blocks holds up no other. Thread-safe.
class GpuBoard {
 public:
  // Makes the next Take wait for this source's first reading.
  void Expect(const std::string& source);
  void Post(const std::string& source, GpuReadings readings);

  // Waits up to `timeout` for the sources that answered last time, and merges the new readings by GPU id. The GPUs of a
  // source that has none are listed without values, and in time as lost.
  GpuReadings Take(Nanos timeout);

  // Of the last Take, the greatest value among the GPUs of one of kWatchedTracks; nothing if none has it.
  static constexpr std::array kWatchedTracks = {tracks::kGpuMemory, tracks::kGpuUtilisation, tracks::kGpuTemperature};
  std::optional<double> Greatest(std::string_view track);

  // The load of this GPU is sent in hiprofiler's message, so Take leaves it out.
  void ClaimLoad(const std::string& id, bool claimed);

 private:
  struct Source {
    std::optional<GpuReadings> fresh;
    Nanos posted_at = 0;
    std::vector<std::string> ids;
    int missed = 0;
  };

  std::mutex mutex_;
  std::condition_variable posted_;
  std::map<std::string, Source> sources_;
  std::multiset<std::string> claimed_;
  std::map<std::string_view, double> greatest_;
};

}  // namespace fleetprof::agent
