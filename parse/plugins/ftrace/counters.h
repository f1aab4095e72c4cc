#pragma once

#include <map>
#include <string>

#include "base/text_map.h"
#include "parse/plugins/ftrace/event.h"
#include "parse/trackers/small_key_map.h"

namespace fleetprof::ftrace {

// The events that set a value, which become tracks. Their order matters only within a track.
class Counters {
 public:
  explicit Counters(Session& session);

  // Idle states, frequencies, clocks and GPU memory.
  void Write(Nanos ts, const Event& event, const Arguments& arguments);
  // For a C marker. A track has one type, so at its first fraction a counter goes on as another, of reals.
  void SetProcessCounter(Nanos ts, Ipid ipid, std::string_view name, int64_t value, std::optional<double> real);

  size_t memory_bytes() const { return key_bytes_; }

 private:
  struct GpuMemory {
    TrackSlot track;
    int64_t bytes;
  };

  // `owner` is the ipid for the process family, and otherwise the CPU.
  TrackSlot TrackOf(std::string_view family, int64_t owner, std::string_view name, std::string_view unit);
  void Set(Nanos ts, std::string_view family, int64_t owner, std::string_view name, std::string_view unit,
           int64_t value);
  void SetIdleState(Nanos ts, int64_t cpu, uint32_t state);
  void SetGpuMemory(Nanos ts, const Arguments& arguments);

  Session& session_;
  TrackGroup& group_;
  TextMap<LazyTrack> tracks_;
  std::map<std::pair<Ipid, std::string>, TrackSlot> real_tracks_;
  std::string key_;
  // Idle changes are among the most common events.
  SmallKeyMap<LazyTrack> idle_tracks_;
  Symbol idle_name_;
  TableWriter& raw_;
  size_t key_bytes_ = 0;
  // By process, or kNull for the total, and then by GPU.
  absl::flat_hash_map<Ipid, std::map<uint32_t, GpuMemory>> gpu_memory_;
};

}  // namespace fleetprof::ftrace
