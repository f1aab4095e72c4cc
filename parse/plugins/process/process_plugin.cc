// process-plugin: a list of all processes, with their CPU, memory and disk use.
#include <optional>

#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"
#include "parse/trackers/process_sampler.h"
#include "parse/trackers/sample_intervals.h"

namespace fleetprof {
namespace {

const Table& LiveProcessTable() {
  static const Table table("live_process",
                           "Every process at every sample; what was not reported is NULL. Also the tracks `process.*`.",
                           {
                               Column::Time(),
                               Column::Int("dur", "Since the sample before, ns; NULL in the first."),
                               Column::Int("cpu_time", "CPU time so far, ms."),
                               Column::Int("process_id", "Its pid."),
                               Column::Symbol("process_name", "Its name."),
                               Column::Int("parent_process_id", "Its parent's pid."),
                               Column::Int("uid", "Its user."),
                               Column::Symbol("user_name", "The uid as text."),
                               Column::Real("cpu_usage", "Percent of all cores."),
                               Column::Int("pss_info", "Proportional set size, KiB."),
                               Column::Int("thread_num", "Its threads."),
                               Column::Int("disk_writes", "Bytes written so far."),
                               Column::Int("disk_reads", "Bytes read so far."),
                           });
  return table;
}

struct LiveProcess {
  int32_t pid = 0;
  int32_t parent = 0;
  int32_t uid = 0;
  std::string_view name;
  double cpu_usage = std::nan("");
  Cell threads = kNull;
  Cell cpu_time_ms = kNull;
  Cell pss_kb = kNull;
  Cell read_bytes = kNull;
  Cell written_bytes = kNull;

  void ReadCpu(Wire wire) {
    cpu_usage = 0;
    threads = cpu_time_ms = 0;
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: cpu_usage = wire.Double(); break;
        case 2: threads = wire.Int32(); break;
        case 3: cpu_time_ms = wire.Int(); break;
        default: wire.Skip();
      }
    }
  }

  void Read(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: pid = wire.Int32(); break;
        case 2: name = wire.Bytes(); break;
        case 3: parent = wire.Int32(); break;
        case 4: uid = wire.Int32(); break;
        case 5: ReadCpu(wire.Message()); break;
        case 6: pss_kb = static_cast<int32_t>(ReadInts<1>(wire.Message())[0]); break;
        case 7: {
          const auto disk = ReadInts<6>(wire.Message());
          read_bytes = disk[4];
          written_bytes = disk[5];
          break;
        }
        default: wire.Skip();
      }
    }
  }
};

struct ProcessMessage : Decoded {
  std::vector<LiveProcess> processes;

  void Read() {
    ForEachMessage(envelope.payload, 1, [&](Wire wire) { AddEntry(processes, kMaxListedSeries).Read(wire); });
  }
};

struct Counter {
  std::string_view name;
  std::string_view unit;
  Cell LiveProcess::* value;
};
constexpr std::array<Counter, 5> kCounters = {{
    {"process.cpu.time", "ms", &LiveProcess::cpu_time_ms},
    {"process.threads", tracks::kCount, &LiveProcess::threads},
    {"process.pss", tracks::kKibibytes, &LiveProcess::pss_kb},
    {"process.disk.read", tracks::kBytes, &LiveProcess::read_bytes},
    {"process.disk.written", tracks::kBytes, &LiveProcess::written_bytes},
}};

class ProcessWriter final : public ApplierOf<ProcessMessage> {
 public:
  explicit ProcessWriter(Session& session)
      : session_(session),
        table_(session.part.table(LiveProcessTable())),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        intervals_(session.stats),
        sampler_(session.processes) {}

  size_t memory_bytes() const override { return sampler_.memory_bytes(); }

 private:
  struct State {
    std::optional<int32_t> uid;
    Symbol user;
    LazyTrack cpu_usage;
    std::array<LazyTrack, kCounters.size()> counters;
  };

  void Write(ProcessMessage& message) override {
    session_.stats.Count("trace_process", StatType::kReceived, std::ssize(message.processes));
    const Nanos ts = session_.clocks.Stamp(message.envelope);
    const Cell dur = intervals_.Next(ts).dur;
    group_.BeginFrame(ts);
    sampler_.BeginList();
    for (const LiveProcess& process : message.processes) {
      if (process.pid == 0) continue;
      auto& seen = sampler_.See(process.pid, process.name);
      State& state = seen.state;
      if (std::exchange(state.uid, process.uid) != process.uid)
        state.user = session_.part.Intern(std::to_string(process.uid));
      table_.Append(ts, dur, process.cpu_time_ms, process.pid, session_.part.Intern(process.name), process.parent,
                    process.uid, state.user, process.cpu_usage, process.pss_kb, process.threads, process.written_bytes,
                    process.read_bytes);
      AddSamples(process, seen.ipid, state);
      if (seen.renamed) session_.processes.SuggestName(seen.ipid, process.name);
    }
  }

  void AddSamples(const LiveProcess& process, Ipid ipid, State& state) {
    for (size_t i = 0; i < kCounters.size(); ++i) {
      const Cell value = process.*kCounters[i].value;
      if (value == kNull) continue;
      if (!state.counters[i]) {
        state.counters[i] =
            session_.part.DefineTrack(group_, {.name = kCounters[i].name, .unit = kCounters[i].unit, .ipid = ipid});
      }
      group_.Add(*state.counters[i], value);
    }
    if (std::isnan(process.cpu_usage)) return;
    if (!state.cpu_usage) {
      state.cpu_usage = session_.part.DefineTrack(
          group_, {.name = tracks::kProcessCpu, .unit = tracks::kPercent, .ipid = ipid, .is_real = true});
    }
    if (!group_.AddReal(*state.cpu_usage, process.cpu_usage)) session_.stats.Lose(losses::kInvalidSamples);
  }

  Session& session_;
  TableWriter& table_;
  TrackGroup& group_;
  SampleIntervals intervals_;
  ProcessSampler<State> sampler_;
};

}  // namespace

Plugin ProcessPlugin() {
  return MakePlugin<ProcessWriter>({"process-plugin", "/data/local/tmp/libprocessplugin.z.so"},
                                   {.tables = {&LiveProcessTable()}});
}

}  // namespace fleetprof
