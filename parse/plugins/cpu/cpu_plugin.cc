// cpu-plugin: the load of the whole machine.
#include "base/wire.h"
#include "parse/plugins/plugin.h"
#include "parse/trackers/sample_intervals.h"

namespace fleetprof {
namespace {

const Table& CpuUsageTable() {
  static const Table table(
      "cpu_usage", "CPU load, from the second sample on. The tracks `cpu.load.*` and `process.count` have all.",
      {Column::Time(), Column::Int("dur", "Since the sample before, ns."), Column::Real("total_load", "Percent."),
       Column::Real("user_load", "Percent."), Column::Real("system_load", "Percent."),
       Column::Int("process_num", "Processes that exist.")});
  return table;
}

struct CpuMessage : Decoded {
  bool has_usage = false;
  int64_t processes = 0;
  double user = 0;
  double system = 0;
  double total = 0;

  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      has_usage |= wire.field() == 1;
      switch (wire.field()) {
        case 3: processes = wire.Int(); break;
        case 4: user = wire.Double(); break;
        case 5: system = wire.Double(); break;
        case 6: total = wire.Double(); break;
        default: wire.Skip();
      }
    }
  }
};

class CpuWriter final : public ApplierOf<CpuMessage> {
 public:
  explicit CpuWriter(Session& session)
      : session_(session),
        intervals_(session.stats),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        total_(DefineLoad(tracks::kCpuLoad)),
        user_(DefineLoad("cpu.load.user")),
        system_(DefineLoad("cpu.load.system")),
        processes_(session.part.DefineTrack(group_, {"process.count", tracks::kCount})) {}

 private:
  TrackSlot DefineLoad(std::string_view name) {
    return session_.part.DefineTrack(group_, {.name = name, .unit = tracks::kPercent, .is_real = true});
  }

  void Write(CpuMessage& message) override {
    if (!message.has_usage) return session_.stats.Lose(losses::kEmptySamples);
    session_.stats.Count("trace_cpu_usage");
    const Nanos ts = session_.clocks.Stamp(message.envelope);
    group_.BeginFrame(ts);
    group_.Add(processes_, message.processes);
    for (const auto& [track, load] :
         {std::pair(total_, message.total), {user_, message.user}, {system_, message.system}}) {
      if (!group_.AddReal(track, load)) session_.stats.Lose(losses::kInvalidSamples);
    }
    if (const auto interval = intervals_.Next(ts); !interval.is_first) {
      session_.part.table(CpuUsageTable())
          .Append(ts, interval.dur, message.total, message.user, message.system, message.processes);
    }
  }

  Session& session_;
  SampleIntervals intervals_;
  TrackGroup& group_;
  const TrackSlot total_;
  const TrackSlot user_;
  const TrackSlot system_;
  const TrackSlot processes_;
};

}  // namespace

Plugin CpuPlugin() {
  return MakePlugin<CpuWriter>({"cpu-plugin", "/data/local/tmp/libcpudataplugin.z.so"}, {.tables = {&CpuUsageTable()}});
}

}  // namespace fleetprof
