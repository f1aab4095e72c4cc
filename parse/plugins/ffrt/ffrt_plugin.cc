// ffrt-profiler: the markers of OpenHarmony's task runtime become slices, and its other events go to `event`.
#include "base/text.h"
#include "parse/described/event_table.h"
#include "parse/described/layout.h"
#include "parse/plugins/plugin.h"
#include "parse/trackers/reorder_window.h"
#include "parse/trackers/slice_tracker.h"

namespace fleetprof {
namespace {

// Points into its segment.
struct FfrtEvent {
  Nanos ts = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  std::string_view process_name;
  std::string_view thread_name;
  // Without either, it only names a thread.
  bool has_marker = false;
  bool has_raw = false;
  std::string_view phase;
  std::string_view label;
  int64_t cookie = 0;
  std::string_view bytes;

  explicit FfrtEvent(std::string_view message) : bytes(message) {
    int64_t seconds = 0;
    int64_t nanos = 0;
    for (Wire wire(message); wire.Next();) {
      switch (wire.field()) {
        case 1: seconds = wire.Int(); break;
        case 2: nanos = wire.Int(); break;
        case 4: pid = wire.Int32(); break;
        case 5: tid = wire.Int32(); break;
        case 6: process_name = UpToZero(wire.Bytes()); break;
        case 7: thread_name = UpToZero(wire.Bytes()); break;
        case 8: ReadMarker(wire.Message()); break;
        default: has_raw |= wire.field() == 9; wire.Skip();
      }
    }
    ts = FromTimespec(seconds, nanos);
  }

 private:
  static std::string_view UpToZero(std::string_view text) { return TakeUntil(text, '\0'); }

  void ReadMarker(Wire wire) {
    has_marker = true;
    while (wire.Next()) {
      switch (wire.field()) {
        case 2: phase = UpToZero(wire.Bytes()); break;
        case 3: label = UpToZero(wire.Bytes()); break;
        case 4: cookie = wire.Int(); break;
        default: wire.Skip();
      }
    }
  }
};

struct FfrtMessage : Decoded {
  std::vector<FfrtEvent> events;
  Clock configured_clock = Clock::kUnknown;

  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      if (envelope.is_config() && wire.field() == 4) {
        configured_clock = ClockOfPayload(wire.Int());
      } else if (!envelope.is_config() && wire.field() == 1) {
        AddEntry(events, kMaxListEntries / 4, wire.Bytes());
      } else {
        wire.Skip();
      }
    }
  }
};

class FfrtWriter final : public ApplierOf<FfrtMessage> {
 public:
  explicit FfrtWriter(Session& session) : session_(session), slices_(session.part, session.processes, session.stats) {}

  void Finish() override {
    window_.Flush([this](const FfrtEvent& event, bool /*is_late*/) { Release(event); });
  }
  void EndCapture() override {
    Finish();
    window_.ForgetTimes();
    slices_.ForgetOpen();
  }
  size_t held_back() const override { return window_.size(); }
  size_t memory_bytes() const override { return window_.memory_bytes() + slices_.memory_bytes(); }

 private:
  void Write(FfrtMessage& message) override {
    if (message.configured_clock != Clock::kUnknown) clock_ = message.configured_clock;
    session_.stats.Count("trace_ffrt", StatType::kReceived, std::ssize(message.events));
    std::erase_if(message.events, [&](const FfrtEvent& event) {
      if (event.has_marker || event.has_raw) return !session_.clocks.Admits(event.ts);
      session_.processes.NameThread(session_.processes.Thread(event.tid, event.pid),
                                    event.process_name.empty() ? event.thread_name : event.process_name);
      return true;
    });
    // A task may begin on one thread and end on another, and each thread has a buffer of its own.
    SortByTs(message.events);
    window_.Add({0, std::move(message.events), message.bytes, message.envelope.payload.size()},
                [this](const FfrtEvent& event, bool /*is_late*/) { Release(event); });
  }

  void Release(const FfrtEvent& event) {
    const Nanos ts = session_.clocks.Stamp(clock_, event.ts);
    const char phase = event.phase.size() == 1 ? event.phase[0] : '?';
    if (phase != 'B' && phase != 'E' && phase != 'S' && phase != 'F') return KeepAsEvent(event, ts);
    const Itid itid = session_.processes.Thread(event.tid, event.pid);
    // As hitrace would have named it.
    name_.assign("H:").append(event.label);
    const SliceTracker::AsyncKey key{session_.processes.Process(event.pid), event.cookie, name_};
    bool is_matched = true;
    switch (phase) {
      case 'B':
        if (event.cookie != 0) name_ += fmt::format("|{}", static_cast<uint64_t>(event.cookie));
        slices_.Begin(itid, ts, SliceTracker::Kind::kMarker, {}, session_.part.Intern(name_));
        break;
      case 'E': is_matched = slices_.End(itid, ts, SliceTracker::Kind::kMarker); break;
      case 'S':
        is_matched = slices_.BeginAsync(key, ts, itid, {}, session_.part.Intern(name_), /*nests=*/false, {}) != kNull;
        break;
      default: is_matched = slices_.EndAsync(key, ts);
    }
    if (!is_matched) session_.stats.Count("trace_ffrt", StatType::kNotMatch);
  }

  void KeepAsEvent(const FfrtEvent& event, Nanos ts) {
    static const FieldLayout layout = ParseLayout(
        "tv_sec tv_nsec 4=pid tid process_name$ thread_name$ trace( cpu trace_type$ label$ cookie ) raw( type payload# "
        ")");
    json_.Clear();
    const bool is_read = ReadWire([&] { WriteDescribed(layout, event.bytes, json_); }).ok();
    using Bytes = std::optional<std::string_view>;
    const Symbol source = session_.part.Intern("ffrt");
    session_.part.table(EventTable())
        .Append(ts, source, source, kNull, event.tid, is_read ? Bytes(json_.text()) : Bytes(),
                is_read ? Bytes() : Bytes(event.bytes));
  }

  Session& session_;
  SliceTracker slices_;
  ReorderWindow<FfrtEvent> window_{{.time = 2 * kSecond, .events = 200'000, .bytes = size_t{32} << 20}};
  Clock clock_ = Clock::kReal;
  std::string name_;
  JsonWriter json_;
};

}  // namespace

Plugin FfrtPlugin() { return MakePlugin<FfrtWriter>({"ffrt-profiler", "ffrt-profiler_config"}, {}); }

}  // namespace fleetprof
