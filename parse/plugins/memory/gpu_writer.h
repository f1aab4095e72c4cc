#pragma once

#include "parse/plugins/memory/message.h"
#include "parse/trackers/track_sums.h"

namespace fleetprof::memory {

// Writes what a message says of graphics memory: by context, by window, and the render service's own.
class GpuWriter {
 public:
  explicit GpuWriter(Session& session);

  void Write(const Message& message, Nanos ts);
  size_t memory_bytes() const;

 private:
  struct WindowState {
    RowId owner_row = kNull;
    Ipid owner = kNull;
    LazyTrack track;
  };

  void WriteContexts(const Message& message, Nanos ts);
  void WriteWindows(const Message& message, Nanos ts);
  void WriteRenderService(const Message& message, Nanos ts);
  WindowState& WindowNamed(std::string_view name);
  Cell Size(int64_t bytes) const { return session_.stats.Size(bytes); }

  Session& session_;
  PartWriter& part_;
  TrackSums gpu_sums_;
  TrackSums window_sums_;
  TrackSums render_sums_;
  // By GPU, then by process; kNull stands for the whole GPU.
  TextMap<absl::flat_hash_map<Ipid, LazyTrack>> gpu_tracks_;
  TextMap<WindowState> windows_;
  TextMap<LazyTrack> channel_tracks_;
  LazyTrack render_cpu_track_;
};

}  // namespace fleetprof::memory
