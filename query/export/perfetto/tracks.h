#pragma once

#include <map>

#include "query/export/perfetto/packets.h"

namespace fleetprof {

// Exports processes and threads, and the slices, flows and counters on their tracks.
class PerfettoTracks {
 public:
  explicit PerfettoTracks(PerfettoPackets& packets) : packets_(packets) {}

  absl::Status AddSession();

 private:
  // Slices of one track must nest. Those that overlap otherwise go to further tracks beside it.
  struct Layer {
    uint64_t track = 0;
    std::vector<Nanos> ends;
    // The end of those of earlier sessions, which no slice may come before.
    Nanos taken_until = 0;
    Nanos last_end = 0;
  };
  // Pid, tid and the track's name.
  using Owner = std::tuple<int64_t, int64_t, std::string>;

  perfetto::Track& AddTrack(uint64_t parent = 0);
  perfetto::TrackEvent& AddEvent(perfetto::TrackEvent::Type type, uint64_t track, Nanos time);
  // 0 if it is unknown. A process has tid 0.
  uint64_t TrackOf(int64_t pid, int64_t tid) const;
  void AddOwner(int64_t pid, int64_t tid, std::string_view name);
  absl::Status AddSlices();
  void AddSlice(const SqlRow& row);
  void EndSlices(Layer& layer, Nanos until);
  absl::Status AddCounters();

  PerfettoPackets& packets_;
  uint64_t last_track_ = 0;
  std::map<std::pair<int64_t, int64_t>, uint64_t> owners_;
  std::map<Owner, std::vector<Layer>> layers_;
  // By the pid and the counter's message.
  std::map<std::pair<int64_t, std::string>, uint64_t> counters_;
  uint64_t last_flow_ = 0;
  // By their slice in this session, and whether they end there.
  std::multimap<int64_t, std::pair<uint64_t, bool>> flows_;
};

}  // namespace fleetprof
