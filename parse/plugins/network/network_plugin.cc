// network-plugin, which sends two different messages under one name: totals since boot, or, if its config names no
// pid, the traffic since its last message.
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"
#include "parse/trackers/sample_intervals.h"

namespace fleetprof {
namespace {

const Table& NetworkTable() {
  static const Table table(
      "network", "Network traffic, from the second sample on. The tracks `network.*` have all.",
      {
          Column::Time(),
          Column::Int("dur", "Since the sample before, ns."),
          Column::Int("tx", "Bytes sent since boot; since the session began, if the device sends differences."),
          Column::Int("rx", "Bytes received, likewise."),
          Column::Real("tx_speed", "Bytes per second."),
          Column::Real("rx_speed", "Bytes per second."),
          Column::Int("packet_in", "Packets received, likewise."),
          Column::Real("packet_in_sec", "Packets per second."),
          Column::Int("packet_out", "Packets sent, likewise."),
          Column::Real("packet_out_sec", "Packets per second."),
          Column::Symbol("net_type", "Always 'undefined'."),
      });
  return table;
}

// In the order of the wire.
enum Field : uint8_t { kRxBytes, kRxPackets, kTxBytes, kTxPackets, kFieldCount };
using Traffic = std::array<int64_t, kFieldCount>;

struct NetworkMessage : Decoded {
  enum class Kind : uint8_t { kNothing, kTotals, kDifferences };
  Kind kind = Kind::kNothing;
  Traffic traffic{};

  // The first message has only submessages at its top, and the second only numbers before field 8.
  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      if (wire.is_varint() && wire.field() <= 7) {
        kind = Kind::kDifferences;
        const int64_t value = wire.Int();
        if (wire.field() >= 4) traffic[wire.field() - 4] = value;
      } else if (wire.field() == 2) {
        kind = Kind::kTotals;
        const auto system = ReadInts<6>(wire.Message());
        std::copy(system.begin() + 2, system.end(), traffic.begin());
      } else {
        wire.Skip();
      }
    }
  }
};

class NetworkWriter final : public ApplierOf<NetworkMessage> {
 public:
  explicit NetworkWriter(Session& session)
      : session_(session),
        intervals_(session.stats),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        tracks_{session.part.DefineTrack(group_, {"network.received", tracks::kBytes}),
                session.part.DefineTrack(group_, {"network.received.packets", tracks::kCount}),
                session.part.DefineTrack(group_, {"network.sent", tracks::kBytes}),
                session.part.DefineTrack(group_, {"network.sent.packets", tracks::kCount})} {}

 private:
  void Write(NetworkMessage& message) override {
    if (message.kind == NetworkMessage::Kind::kNothing) return session_.stats.Lose(losses::kEmptySamples);
    session_.stats.Count("trace_network");
    const Nanos ts = session_.clocks.Stamp(message.envelope);
    const Traffic before = totals_;
    group_.BeginFrame(ts);
    for (size_t i = 0; i < kFieldCount; ++i) {
      totals_[i] = WrappingAdd(message.kind == NetworkMessage::Kind::kDifferences ? before[i] : 0, message.traffic[i]);
      group_.Add(tracks_[i], totals_[i]);
    }
    const auto interval = intervals_.Next(ts);
    if (interval.is_first) return;
    const auto rate = [&](Field field) { return interval.Rate(before[field], totals_[field]); };
    session_.part.table(NetworkTable())
        .Append(ts, interval.dur, totals_[kTxBytes], totals_[kRxBytes], rate(kTxBytes), rate(kRxBytes),
                totals_[kRxPackets], rate(kRxPackets), totals_[kTxPackets], rate(kTxPackets),
                session_.part.Intern("undefined"));
  }

  Session& session_;
  SampleIntervals intervals_;
  TrackGroup& group_;
  const std::array<TrackSlot, kFieldCount> tracks_;
  Traffic totals_{};
};

}  // namespace

Plugin NetworkPlugin() {
  return MakePlugin<NetworkWriter>({"network-plugin", "/data/local/tmp/libnetworkplugin.z.so"},
                                   {.tables = {&NetworkTable()}});
}

}  // namespace fleetprof
