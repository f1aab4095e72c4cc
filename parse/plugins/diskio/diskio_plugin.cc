// diskio-plugin: the machine's disk traffic.
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"
#include "parse/trackers/sample_intervals.h"

namespace fleetprof {
namespace {

const Table& DiskioTable() {
  static const Table table(
      "diskio", "Disk traffic, from the second sample on. The tracks `disk.read` and `disk.written` have all.",
      {
          Column::Time(),
          Column::Int("dur", "Since the sample before, ns."),
          Column::Int("rd", "KiB read since boot."),
          Column::Int("wr", "KiB written since boot."),
          Column::Real("rd_speed", "KiB per second."),
          Column::Real("wr_speed", "KiB per second."),
          Column::Int("rd_count", "KiB read, summed over disks and their partitions."),
          Column::Int("wr_count", "KiB written, summed likewise."),
          Column::Real("rd_count_speed", "The device's own read rates, summed likewise."),
          Column::Real("wr_count_speed", "The device's own write rates, summed likewise."),
      });
  return table;
}

struct DiskioMessage : Decoded {
  struct Direction {
    int64_t previous_kb = 0;
    int64_t kb = 0;
    int64_t disks_kb = 0;
    double disks_rate = 0;
  };
  Direction read;
  Direction written;

  void ReadDisk(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 3: read.disks_rate += wire.Double(); break;
        case 4: written.disks_rate += wire.Double(); break;
        case 6: read.disks_kb = WrappingAdd(read.disks_kb, wire.Int()); break;
        case 7: written.disks_kb = WrappingAdd(written.disks_kb, wire.Int()); break;
        default: wire.Skip();
      }
    }
  }

  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      switch (wire.field()) {
        case 1: read.previous_kb = wire.Int(); break;
        case 2: written.previous_kb = wire.Int(); break;
        case 4: read.kb = wire.Int(); break;
        case 5: written.kb = wire.Int(); break;
        case 7: ForEachMessage(wire.Bytes(), 2, [&](Wire disk) { ReadDisk(disk); }); break;
        default: wire.Skip();
      }
    }
  }
};

class DiskioWriter final : public ApplierOf<DiskioMessage> {
 public:
  explicit DiskioWriter(Session& session)
      : session_(session),
        intervals_(session.stats),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        read_(session.part.DefineTrack(group_, {"disk.read", tracks::kKibibytes})),
        written_(session.part.DefineTrack(group_, {"disk.written", tracks::kKibibytes})) {}

 private:
  void Write(DiskioMessage& message) override {
    if (message.envelope.payload.empty()) return session_.stats.Lose(losses::kEmptySamples);
    session_.stats.Count("trace_diskio");
    const Nanos ts = session_.clocks.Stamp(message.envelope);
    const DiskioMessage::Direction& read = message.read;
    const DiskioMessage::Direction& written = message.written;
    group_.BeginFrame(ts);
    group_.Add(read_, read.kb);
    group_.Add(written_, written.kb);
    if (const auto interval = intervals_.Next(ts); !interval.is_first) {
      session_.part.table(DiskioTable())
          .Append(ts, interval.dur, read.kb, written.kb, interval.Rate(read.previous_kb, read.kb),
                  interval.Rate(written.previous_kb, written.kb), read.disks_kb, written.disks_kb, read.disks_rate,
                  written.disks_rate);
    }
  }

  Session& session_;
  SampleIntervals intervals_;
  TrackGroup& group_;
  const TrackSlot read_;
  const TrackSlot written_;
};

}  // namespace

Plugin DiskioPlugin() {
  return MakePlugin<DiskioWriter>({"diskio-plugin", "/data/local/tmp/libdiskiodataplugin.z.so"},
                                  {.tables = {&DiskioTable()}});
}

}  // namespace fleetprof
