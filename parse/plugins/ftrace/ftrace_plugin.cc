// ftrace-plugin and text traces: merges the CPUs' events in order of time, and hands each to the part that knows it.

#include "base/text.h"
#include "parse/plugins/ftrace/binder.h"
#include "parse/plugins/ftrace/kernel_work.h"
#include "parse/plugins/ftrace/markers.h"
#include "parse/plugins/ftrace/other_events.h"
#include "parse/plugins/ftrace/scheduler.h"
#include "parse/plugins/ftrace/tables.h"
#include "parse/trackers/raw_segments.h"
#include "parse/trackers/reorder_window.h"

namespace fleetprof {
namespace ftrace {
namespace {

// Devices read their CPUs' buffers every 200 ms to 1 s.
constexpr ReorderWindow<Event>::Limits kWindow = {.time = 2 * kSecond, .events = 600'000, .bytes = size_t{64} << 20};

bool IsAmong(Kind kind, Kind first, Kind last) { return kind >= first && kind <= last; }

class FtraceWriter final : public ApplierOf<Message> {
 public:
  explicit FtraceWriter(Session& session)
      : session_(session),
        args_(session.part, session.argsets),
        slices_(session.part, session.processes, session.stats),
        scheduler_(session, args_),
        counters_(session),
        frames_(session),
        markers_(session, slices_, counters_, frames_),
        binder_(session, slices_, args_),
        kernel_(session, slices_, args_),
        others_(session.part) {}

  void Finish() override {
    window_.Flush([this](const Event& event, bool is_late) { Release(event, is_late); });
    frames_.Settle();
    for (const auto& [pid, name] : late_names_) session_.processes.NameIfKnownAndUnnamed(pid, name);
  }

  void EndCapture() override {
    EndRecording();
    window_.ForgetTimes();
  }

  size_t held_back() const override { return window_.size(); }
  size_t memory_bytes() const override {
    return window_.memory_bytes() + slices_.memory_bytes() + scheduler_.memory_bytes() + counters_.memory_bytes() +
           binder_.memory_bytes() + kernel_.memory_bytes() + frames_.memory_bytes();
  }

 private:
  void Write(Message& message) override {
    if (message.is_text() && !std::exchange(has_text_, true)) session_.info.NoteTextTrace();
    if (message.snapshot) NoteSnapshot(*message.snapshot);
    clock_ = message.event_clock.value_or(clock_);
    for (const auto& [address, name] : message.symbols) kernel_.AddSymbol(address, name);
    for (const auto& [tid, name] : message.thread_names) late_names_[static_cast<int32_t>(tid)] = name;
    CountLosses(message);
    for (Message::CpuBatch& batch : message.batches) {
      // They are sorted.
      if (!batch.events.empty() && !(IsPossibleTime(batch.events.front().ts) && IsPossibleTime(batch.events.back().ts)))
        std::erase_if(batch.events, [&](const Event& event) { return !session_.clocks.Admits(event.ts); });
      window_.Add({batch.cpu, std::move(batch.events), message.bytes, batch.bytes},
                  [this](const Event& event, bool is_late) { Release(event, is_late); });
    }
    if (message.ends_recording) EndRecording();
  }

  // Older devices have the snapshot only here, and not in a capture's header.
  void NoteSnapshot(const ClockTracker::Snapshot& snapshot) {
    if (!session_.clocks.IsOfOtherBoot(snapshot)) return session_.clocks.AddSnapshot(snapshot);
    EndCapture();
    session_.clocks.SwitchSnapshot(snapshot);
  }

  // What is still open keeps a NULL dur, as at the end of a capture, and does not last until the next recording.
  void EndRecording() {
    window_.Flush([this](const Event& event, bool is_late) { Release(event, is_late); });
    scheduler_.ForgetOpen();
    slices_.ForgetOpen();
    frames_.Settle();
    binder_.ForgetOpen();
    kernel_.ForgetOpen();
  }

  void CountLosses(const Message& message) {
    Stats& stats = session_.stats;
    uint64_t lost = message.lost_events;
    for (const Message::CpuLosses& cpu : message.cpu_losses) {
      const uint64_t before = std::exchange(lost_by_cpu_[cpu.cpu], cpu.events);
      if (!cpu.at_start && cpu.events > before) lost += cpu.events - before;
    }
    const auto gaps =
        static_cast<uint64_t>(std::ranges::count(message.batches, true, &Message::CpuBatch::kernel_missed_events));
    stats.Lose(losses::kKernelEventsLost, lost);
    stats.Lose(losses::kKernelEventGaps, gaps);
    if (lost + gaps != 0) stats.Count("other", StatType::kDataLost, static_cast<int64_t>(lost + gaps));
    for (const std::string_view line : message.unreadable_lines) {
      stats.Count("other", StatType::kInvalidData);
      stats.Lose(losses::kUnreadableLines);
      KeepRawBytes(session_.part, message.offset, kTextTracePlugin, "a line that is no trace event", line);
    }
  }

  void Release(const Event& event, bool is_late) {
    if (is_late) session_.stats.Lose(losses::kLateEvents);
    if (event.kind == Kind::kOther) return KeepAsOther(event, "other", StatType::kNotSupported);
    int64_t*& received = received_[static_cast<size_t>(event.kind)];
    if (received == nullptr) received = &session_.stats.Counter(StatName(event), StatType::kReceived);
    ++*received;
    if (event.number != 0) {
      return WriteEvent(event, event.has_short_arguments ? event.ShortArguments() : ReadBinaryArguments(event),
                        is_late);
    }
    const std::optional<Arguments> arguments = ReadTextArguments(event);
    arguments ? WriteEvent(event, *arguments, is_late) : KeepAsOther(event, StatName(event), StatType::kInvalidData);
  }

  void WriteEvent(const Event& event, const Arguments& arguments, bool is_late) {
    if (event.kind == Kind::kMarker) return ReleaseMarker(event, arguments, is_late);
    const bool is_wakeup = IsAmong(event.kind, Kind::kWakeup, Kind::kWaking);
    const bool is_counter = IsAmong(event.kind, Kind::kCpuIdle, Kind::kGpuMemTotal);
    if (is_late && !is_wakeup && !is_counter) return KeepAsOther(event, StatName(event), StatType::kDataLost);

    const Nanos ts = session_.clocks.Stamp(clock_, event.ts);
    const Itid itid = Emitter(event, is_late);
    if (is_wakeup) return scheduler_.Wake(ts, event.kind, itid, arguments, is_late);
    if (is_counter) return counters_.Write(ts, event, arguments);
    if (!WriteOrdered(ts, event, itid, arguments)) session_.stats.Count(StatName(event), StatType::kNotMatch);
  }

  // False if the event's other half was not traced.
  bool WriteOrdered(Nanos ts, const Event& event, Itid itid, const Arguments& arguments) {
    const Kind kind = event.kind;
    if (kind == Kind::kBlockedReason) return scheduler_.NoteBlockedReason(arguments);
    if (IsAmong(kind, Kind::kIrqEntry, Kind::kIpiExit)) return kernel_.WriteInterrupt(ts, event, arguments);
    if (IsAmong(kind, Kind::kFenceInit, Kind::kFenceSignaled)) return kernel_.WriteFence(ts, kind, arguments);
    if (IsAmong(kind, Kind::kBinderTransaction, Kind::kBinderUnlock)) return binder_.Write(ts, kind, itid, arguments);
    if (IsAmong(kind, Kind::kWorkStart, Kind::kWorkEnd)) return kernel_.WriteWorkItem(ts, kind, itid, arguments);
    kind == Kind::kSwitch ? scheduler_.Switch(ts, event.cpu, arguments) : scheduler_.NoteLifecycle(ts, kind, arguments);
    return true;
  }

  void ReleaseMarker(const Event& event, const Arguments& arguments, bool is_late) {
    constexpr std::string_view kStat = "tracing_mark_write";
    // A binary marker counts under both names.
    if (event.number != 0) {
      if (binary_markers_ == nullptr) binary_markers_ = &session_.stats.Counter(kStat, StatType::kReceived);
      ++*binary_markers_;
    }
    Emitter(event, is_late);
    std::optional<Marker> marker = Marker::ParsedAhead(arguments);
    if (!marker) {
      const std::string_view text = arguments.texts[0];
      if (text.starts_with("trace_event_clock_sync")) return NoteClockSync(event, text);
      marker = Marker::Parse(text);
    }
    if (!marker) return KeepAsOther(event, kStat, StatType::kInvalidData);
    if (is_late && marker->phase != 'C') return KeepAsOther(event, kStat, StatType::kDataLost);
    const Nanos ts = session_.clocks.Stamp(clock_, event.ts);
    if (!markers_.Write(ts, event, *marker)) session_.stats.Count(kStat, StatType::kNotMatch);
  }

  // It is the only wall time that a text trace has.
  void NoteClockSync(const Event& event, std::string_view text) {
    constexpr std::string_view kKey = "realtime_ts=";
    const size_t key = text.find(kKey);
    const std::optional<int64_t> wall_ms =
        key == std::string_view::npos ? std::nullopt : ParseInt(Trim(text.substr(key + kKey.size())));
    if (!wall_ms) return;
    session_.stats.Count("trace_event_clock_sync");
    session_.clocks.NoteWallTime(session_.clocks.ToBoot(clock_, event.ts), FromUnits(*wall_ms, kMillisecond));
  }

  Itid Emitter(const Event& event, bool is_late) {
    ProcessTracker& processes = session_.processes;
    // A late event may be from before its thread's death, and must not look like a rebirth.
    const Itid itid = is_late ? processes.Thread(event.tid) : processes.LiveThread(event.tid, event.tgid);
    if (event.number == 0) processes.NameTracedThread(itid, event.comm);
    return itid;
  }

  void KeepAsOther(const Event& event, std::string_view stat, StatType why) {
    session_.stats.Count(stat, why);
    others_.Write(event, session_.clocks.StampAside(clock_, event.ts));
  }

  static std::string_view StatName(const Event& event) {
    const KindInfo& info = InfoOf(event.kind);
    if (event.kind == Kind::kMarker && event.number == 0) return "tracing_mark_write";
    return info.stat.empty() ? info.name : info.stat;
  }

  Session& session_;
  ArgsTracker args_;
  SliceTracker slices_;
  Scheduler scheduler_;
  Counters counters_;
  Frames frames_;
  Markers markers_;
  Binder binder_;
  KernelWork kernel_;
  OtherEvents others_;
  ReorderWindow<Event> window_{kWindow};
  Clock clock_ = Clock::kBoot;
  bool has_text_ = false;
  std::array<int64_t*, kKinds.size()> received_{};
  int64_t* binary_markers_ = nullptr;
  absl::flat_hash_map<uint32_t, uint64_t> lost_by_cpu_;
  // Sent when tracing stops.
  std::map<int32_t, std::string> late_names_;
};

}  // namespace
}  // namespace ftrace

Plugin FtracePlugin() {
  Schema schema = ftrace::Tables();
  SliceTracker::Declare(schema);
  ArgsTracker::Declare(schema);
  ftrace::Frames::Declare(schema);
  return MakePlugin<ftrace::FtraceWriter>({"ftrace-plugin", "/data/local/tmp/libftrace_plugin.z.so", kTextTracePlugin},
                                          std::move(schema));
}

}  // namespace fleetprof
