#pragma once

#include "query/export/perfetto/scheduling.h"
#include "query/export/perfetto/tracks.h"

namespace fleetprof {

// Writes sessions of one device as one Perfetto trace. The sink must outlive it.
class PerfettoExport {
 public:
  // `unix_offset_ns` turns the trace's times into Unix time.
  PerfettoExport(Nanos unix_offset_ns, const ByteSink& sink) : unix_offset_(unix_offset_ns), packets_(sink) {}

  // In order of time. `shift` turns the session's ts into the trace's.
  absl::Status AddSession(const SessionQuery& query, Nanos shift);

 private:
  absl::Status AddStackSamples();
  absl::Status AddLog();

  const Nanos unix_offset_;
  PerfettoPackets packets_;
  PerfettoTracks tracks_{packets_};
  PerfettoScheduling scheduling_{packets_};
  uint32_t last_sequence_ = 1;
  bool has_begun_ = false;
};

}  // namespace fleetprof
