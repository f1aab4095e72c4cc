#include "parse/plugins/ftrace/counters.h"

#include "parse/plugins/ftrace/tables.h"
#include "parse/trackers/measures.h"

namespace fleetprof::ftrace {
namespace {

constexpr size_t kTrackEntryBytes = 64;

}  // namespace

Counters::Counters(Session& session)
    : session_(session),
      group_(session.part.NewGroup(TrackGroup::Kind::kChanges)),
      raw_(session.part.table(RawTable())) {}

void Counters::Write(Nanos ts, const Event& event, const Arguments& arguments) {
  const auto& numbers = arguments.numbers;
  const std::string_view name = arguments.texts[0];
  switch (event.kind) {
    case Kind::kCpuIdle: return SetIdleState(ts, numbers[1], static_cast<uint32_t>(numbers[0]));
    case Kind::kCpuFrequency: return Set(ts, families::kCpu, numbers[1], "cpu_frequency", "kHz", numbers[0]);
    case Kind::kCpuFrequencyLimits:
      Set(ts, families::kCpu, numbers[2], "cpu_frequency_limits_max", "kHz", numbers[1]);
      return Set(ts, families::kCpu, numbers[2], "cpu_frequency_limits_min", "kHz", numbers[0]);
    case Kind::kClockSetRate: return Set(ts, families::kClockRate, numbers[1], name, "", numbers[0]);
    case Kind::kClockEnable: return Set(ts, families::kClockEnable, numbers[1], name, "enabled", numbers[0]);
    case Kind::kClockDisable: return Set(ts, families::kClockDisable, numbers[1], name, "disabled", numbers[0]);
    case Kind::kClkSetRate: return Set(ts, families::kClkRate, event.cpu, name, "Hz", numbers[0]);
    case Kind::kClkEnable: return Set(ts, families::kClkEnable, event.cpu, name, "enabled", 1);
    case Kind::kClkDisable: return Set(ts, families::kClkDisable, event.cpu, name, "disabled", 0);
    default: return SetGpuMemory(ts, arguments);
  }
}

void Counters::SetProcessCounter(Nanos ts, Ipid ipid, std::string_view name, int64_t value,
                                 std::optional<double> real) {
  session_.processes.NoteMeasure(ipid);
  auto track = real_tracks_.empty() ? real_tracks_.end() : real_tracks_.find({ipid, std::string(name)});
  if (track == real_tracks_.end()) {
    if (!real) return Set(ts, families::kProcess, ipid, name, "", value);
    key_bytes_ += name.size() + (2 * kTrackEntryBytes);
    const TrackSlot slot =
        session_.part.DefineTrack(group_, {name, "", families::kProcess, ipid, {}, /*is_real=*/true});
    track = real_tracks_.emplace(std::pair(ipid, name), slot).first;
  }
  group_.BeginFrame(ts);
  group_.Add(track->second, RealCell(real.value_or(static_cast<double>(value))));
}

void Counters::SetIdleState(Nanos ts, int64_t cpu, uint32_t state) {
  raw_.Append(ts, session_.part.InternOnce(idle_name_, "cpu_idle"), cpu, kIdleThread, kNull);
  LazyTrack& track = idle_tracks_[cpu];
  if (!track) track = TrackOf(families::kCpu, cpu, "cpu_idle", "");
  // The kernel says -1 for "busy"; SmartPerf shifts the states so that busy is 0.
  constexpr uint32_t kDeepestState = 10;
  group_.BeginFrame(ts);
  group_.Add(*track, state > kDeepestState ? 0 : state + 1);
}

void Counters::Set(Nanos ts, std::string_view family, int64_t owner, std::string_view name, std::string_view unit,
                   int64_t value) {
  const TrackSlot track = TrackOf(family, owner, name, unit);
  group_.BeginFrame(ts);
  group_.Add(track, value);
}

TrackSlot Counters::TrackOf(std::string_view family, int64_t owner, std::string_view name, std::string_view unit) {
  LazyTrack& track =
      tracks_[key_.assign(reinterpret_cast<const char*>(&owner), sizeof(owner)).append(family).append(name)];
  if (!track) {
    key_bytes_ += key_.size() + kTrackEntryBytes;
    const std::string cpu = std::to_string(owner);
    track = session_.part.DefineTrack(group_, family == families::kProcess
                                                  ? TrackSpec{name, unit, family, owner}
                                                  : TrackSpec{name, unit, family, kNull, {{"cpu", cpu}}});
  }
  return *track;
}

void Counters::SetGpuMemory(Nanos ts, const Arguments& arguments) {
  constexpr size_t kMaxGpus = 64;
  const auto gpu = static_cast<uint32_t>(arguments.numbers[0]);
  const Ipid ipid = arguments.id(1) == 0 ? kNull : session_.processes.Process(arguments.id(1), ts);
  std::map<uint32_t, GpuMemory>& by_gpu = gpu_memory_[ipid];
  if (!by_gpu.contains(gpu)) {
    if (by_gpu.size() == kMaxGpus) return session_.stats.Lose(losses::kInvalidSamples);
    key_bytes_ += 2 * kTrackEntryBytes;
    const std::string label = std::to_string(gpu);
    by_gpu[gpu].track =
        session_.part.DefineTrack(group_, {.name = ipid == kNull ? tracks::kGpuMemory : tracks::kGpuProcessMemory,
                                           .unit = tracks::kBytes,
                                           .ipid = ipid,
                                           .labels = {{tracks::kGpuLabel, label}}});
  }
  by_gpu[gpu].bytes = arguments.numbers[2];
  // All of its GPUs, so that a sum over GPUs finds each at every time.
  group_.BeginFrame(ts);
  for (const auto& [unused, memory] : by_gpu) group_.Add(memory.track, memory.bytes);
}

}  // namespace fleetprof::ftrace
