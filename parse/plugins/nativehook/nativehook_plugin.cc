// nativehook: allocations with their stacks, one by one or as totals by stack.
#include "parse/plugins/nativehook/allocations.h"
#include "parse/plugins/nativehook/tables.h"
#include "parse/trackers/reorder_window.h"

namespace fleetprof {
namespace nativehook {
namespace {

// A thread's events wait in a buffer of its own until that fills.
constexpr ReorderWindow<Event>::Limits kWindow = {.time = 10 * kSecond, .events = 200'000, .bytes = size_t{64} << 20};

std::string_view StatName(const Event& event) {
  if (event.kind == Event::Kind::kTag) return "native_hook_memtag";
  if (event.kind == Event::Kind::kStatistic) return "native_hook_record_statistics";
  if (event.family == Family::kMmap)
    return event.kind == Event::Kind::kAllocation ? "native_hook_mmap" : "native_hook_munmap";
  return event.kind == Event::Kind::kAllocation ? "native_hook_malloc" : "native_hook_free";
}

std::string_view KindOfStatistic(int64_t type) {
  constexpr std::array<std::string_view, 9> kKinds = {"heap",  "mmap",   "mmap",     "mmap",  "other",
                                                      "other", "gpu_vk", "gpu_gles", "gpu_cl"};
  return static_cast<uint64_t>(type) < kKinds.size() ? kKinds[type] : "other";
}

class HookWriter final : public ApplierOf<Message> {
 public:
  explicit HookWriter(Session& session)
      : session_(session), stacks_(session), live_(session.part), allocations_(session, stacks_, live_) {}

  void Finish() override {
    window_.Flush([this](const Event& event, bool is_late) { Release(event, is_late); });
  }

  void EndCapture() override {
    Finish();
    window_.ForgetTimes();
  }

  size_t held_back() const override { return window_.size(); }
  size_t memory_bytes() const override {
    return window_.memory_bytes() + stacks_.memory_bytes() + allocations_.memory_bytes() +
           (outstanding_.capacity() * 40);
  }

 private:
  void Write(Message& message) override {
    if (message.envelope.is_config()) {
      clock_ = message.clock;
      statistics_interval_ = message.statistics_interval;
    }
    if (message.unsupported_events != 0) {
      session_.stats.Count("other", StatType::kNotSupported, message.unsupported_events);
      session_.stats.Lose(losses::kUnsupportedEvents, message.unsupported_events);
    }
    // A tag has no time, and belongs after the mapping that came before it.
    for (Event& event : message.events) {
      if (event.kind == Event::Kind::kTag) event.ts = last_time_;
      if (IsPossibleTime(event.ts)) last_time_ = event.ts;
    }
    size_t held = 0;
    for (const Definition& definition : message.definitions) {
      // The events before it must still see the old meaning.
      if (stacks_.Redefines(definition)) {
        Hold(message, std::exchange(held, definition.position), definition.position);
        Finish();
      }
      stacks_.Define(definition);
    }
    Hold(message, held, message.events.size());
  }

  void Hold(const Message& message, size_t first, size_t end) {
    std::vector<Event> events(message.events.data() + first, message.events.data() + end);
    std::erase_if(events, [&](const Event& event) { return !session_.clocks.Admits(event.ts); });
    SortByTs(events);
    window_.Add({0, std::move(events), message.bytes, message.envelope.payload.size()},
                [this](const Event& event, bool is_late) { Release(event, is_late); });
  }

  // A late event is still matched, which goes wrong only if its address was used again meanwhile.
  void Release(const Event& event, bool is_late) {
    session_.stats.Count(StatName(event));
    if (event.kind == Event::Kind::kTag) return allocations_.Tag(event);
    if (is_late) session_.stats.Lose(losses::kLateEvents);
    const Nanos ts = session_.clocks.Stamp(clock_, event.ts);
    if (event.kind == Event::Kind::kStatistic) return WriteStatistic(ts, event);
    if (event.kind == Event::Kind::kAllocation) return allocations_.Allocate(ts, event);
    if (allocations_.Release(ts, event)) return;
    session_.stats.Count(StatName(event), StatType::kInvalidData);
    session_.stats.Lose(losses::kUnmatchedReleases);
  }

  void WriteStatistic(Nanos ts, const Event& event) {
    // The totals cover the interval before them.
    session_.clocks.Stamp(clock_, WrappingSub(event.ts, statistics_interval_));
    const auto [type, allocations, releases, allocated, released] = StatisticOf(event);
    const Ipid ipid = session_.processes.Process(event.pid, ts);
    const std::tuple key(event.pid, event.stack_id, type);
    // As in SmartPerf, a stack appears once it has held something at the end of an interval.
    if (allocated == released && !outstanding_.contains(key)) return;
    const Callchain chain = stacks_.Of(event);
    const Cell tag = event.tag.empty() ? kNull : session_.part.Intern(event.tag).id;
    session_.part.table(StatisticTable())
        .Append(chain.id, ipid, ts, type, tag, allocations, releases, allocated, released, chain.last_library,
                chain.last_symbol);
    const int64_t outstanding = WrappingSub(allocated, released);
    live_.Add(ts, ipid, KindOfStatistic(type), WrappingSub(outstanding, std::exchange(outstanding_[key], outstanding)));
  }

  Session& session_;
  Stacks stacks_;
  LiveBytes live_;
  Allocations allocations_;
  ReorderWindow<Event> window_{kWindow};
  Clock clock_ = Clock::kReal;
  Nanos statistics_interval_ = 0;
  Nanos last_time_ = 0;
  // Bytes by pid, stack and type.
  absl::flat_hash_map<std::tuple<int32_t, uint32_t, int64_t>, int64_t> outstanding_;
};

}  // namespace
}  // namespace nativehook

Plugin NativehookPlugin() {
  return MakePlugin<nativehook::HookWriter>(
      {"nativehook", "nativehook_config", "hookdaemon"},
      {.tables = {&nativehook::HookTable(), &nativehook::FrameTable(), &nativehook::StatisticTable()},
       .stacks = {nativehook::StackQueries()},
       .fleet_rows = {&nativehook::AllocationRows()}});
}

}  // namespace fleetprof
