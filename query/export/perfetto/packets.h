#pragma once

#include "proto/foreign/perfetto.pb.h"
#include "query/export/session_files.h"

namespace fleetprof {

// Writes the packets of a Perfetto trace from the rows of one session after another. The sink must outlive it.
class PerfettoPackets {
 public:
  explicit PerfettoPackets(const ByteSink& sink) : sink_(sink) {}

  // `query` must last until the next call. `shift` turns the session's ts into the trace's.
  void BeginSession(const SessionQuery& query, Nanos shift) {
    query_ = &query;
    shift_ = shift;
  }
  Nanos TimeOf(Nanos ts) const { return SaturatingAdd(ts, shift_); }

  absl::Status Each(const std::string& sql, const std::function<void(const SqlRow&)>& add) {
    return (*query_)(sql, RowByRow([&](const SqlRow& row) {
                       add(row);
                       return trace_.packets_size() < kPacketsAtOnce ? absl::OkStatus() : Flush();
                     }));
  }

  // Valid until the next row.
  perfetto::Packet& Add(std::optional<Nanos> time = std::nullopt, uint32_t sequence = 1) {
    perfetto::Packet& packet = *trace_.add_packets();
    if (time) packet.set_time(*time);
    packet.set_sequence(sequence);
    return packet;
  }

  absl::Status Flush() {
    const std::string bytes = trace_.SerializeAsString();
    trace_.Clear();
    return sink_(bytes);
  }

 private:
  static constexpr int kPacketsAtOnce = 1000;

  const ByteSink& sink_;
  const SessionQuery* query_ = nullptr;
  Nanos shift_ = 0;
  perfetto::Trace trace_;
};

}  // namespace fleetprof
