// fleetprof.app: the counters and slices of our SDK, with 64-bit and floating-point values.
#include <numeric>

#include "parse/plugins/counters/tables.h"
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"
#include "proto/app_names.h"

namespace fleetprof {
namespace counters {
namespace {

using Numbers = std::vector<int64_t>;

void ReadNumbers(Wire& wire, Numbers& numbers, bool is_zigzag) {
  wire.Ints([&](int64_t value) {
    AddEntry(numbers, 8 * kMaxListEntries, is_zigzag ? protozero::decode_zigzag64(value) : value);
  });
}

// Turns differences into times, and checks that the lists belong together.
void Complete(Numbers& times, std::initializer_list<const Numbers*> others) {
  std::partial_sum(times.begin(), times.end(), times.begin(), WrappingAdd);
  for (const Numbers* other : others) {
    if (other->size() != times.size()) throw Wire::Malformed("lists that belong together differ in length");
  }
}

struct AppName {
  int32_t id = 0;
  std::string_view name;
  std::string_view unit;
  bool is_real = false;

  explicit AppName(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: id = wire.Int32(); break;
        case 2: name = wire.Bytes(); break;
        case 3: unit = wire.Bytes(); break;
        case 4: is_real = wire.Int() != 0; break;
        default: wire.Skip();
      }
    }
  }
};

struct AppThread {
  int32_t tid = 0;
  std::string_view name;
  Numbers ids, starts, durations, values;

  explicit AppThread(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: tid = wire.Int32(); break;
        case 2: name = wire.Bytes(); break;
        case 3: ReadNumbers(wire, ids, false); break;
        case 4: ReadNumbers(wire, starts, true); break;
        case 5: ReadNumbers(wire, durations, false); break;
        case 6: ReadNumbers(wire, values, true); break;
        default: wire.Skip();
      }
    }
    Complete(starts, {&ids, &durations, &values});
  }
};

struct AppMessage : Decoded {
  int32_t pid = 0;
  std::vector<AppName> counter_names;
  std::vector<AppName> slice_names;
  Numbers ids, times, values;
  std::vector<AppThread> threads;
  uint64_t dropped = 0;

  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      switch (wire.field()) {
        case 1: pid = wire.Int32(); break;
        case 2: AddEntry(counter_names, 2 * kMaxListedSeries, wire.Message()); break;
        case 3: AddEntry(slice_names, kMaxListEntries, wire.Message()); break;
        case 4: ReadNumbers(wire, ids, false); break;
        case 5: ReadNumbers(wire, times, true); break;
        case 6: ReadNumbers(wire, values, true); break;
        case 7: AddEntry(threads, kMaxListedSeries, wire.Message()); break;
        case 8: dropped = wire.Int(); break;
        default: wire.Skip();
      }
    }
    Complete(times, {&ids, &values});
  }
};

class AppWriter final : public ApplierOf<AppMessage> {
 public:
  explicit AppWriter(Session& session)
      : session_(session), part_(session.part), group_(part_.NewGroup(TrackGroup::Kind::kChanges)) {}

  size_t memory_bytes() const override { return (counters_.capacity() + slice_ids_.capacity()) * 32; }

 private:
  // Processes number their names each for itself, and one file may hold several.
  using Key = std::pair<Ipid, int64_t>;
  struct Counter {
    TrackSlot track;
    bool is_real;
  };

  void Write(AppMessage& message) override {
    const Ipid ipid = session_.processes.Process(message.pid);
    session_.stats.Lose(losses::kAppDroppedEvents, message.dropped);
    WriteNames(message, ipid);
    std::optional<Nanos> frame;
    for (size_t i = 0; i < message.ids.size(); ++i) {
      const auto counter = counters_.find(Key(ipid, message.ids[i]));
      const int64_t value = message.values[i];
      if (counter == counters_.end() || (counter->second.is_real && !std::isfinite(RealOf(value)))) {
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      if (!session_.clocks.Admits(message.times[i])) continue;
      const Nanos ts = session_.clocks.Stamp(Clock::kBoot, message.times[i]);
      if (std::exchange(frame, ts) != ts) group_.BeginFrame(ts);
      group_.Add(counter->second.track, counter->second.is_real ? RealCell(RealOf(value)) : value);
    }
    for (const AppThread& thread : message.threads) WriteSlices(thread, message.pid, ipid);
  }

  void WriteNames(const AppMessage& message, Ipid ipid) {
    for (const AppName& name : message.counter_names) {
      if (counters_.contains(Key(ipid, name.id))) continue;
      const TrackSlot track = part_.DefineTrack(group_, {.name = name.name,
                                                         .unit = name.unit,
                                                         .family = tracks::kApplicationFamily,
                                                         .ipid = ipid,
                                                         .is_real = name.is_real});
      part_.table(CounterTable()).Append(counters_.size(), part_.Intern(name.name), group_.track_id(track));
      counters_.emplace(Key(ipid, name.id), Counter{track, name.is_real});
    }
    for (const AppName& name : message.slice_names) {
      const auto [slice, is_new] = slice_ids_.try_emplace(Key(ipid, name.id), std::ssize(slice_ids_));
      if (is_new) part_.table(SliceObjectTable()).Append(slice->second, part_.Intern(name.name));
    }
  }

  void WriteSlices(const AppThread& thread, int32_t pid, Ipid ipid) {
    const Itid itid = session_.processes.Thread(thread.tid, pid);
    // The main thread bears its process's name, which is not cut short.
    if (thread.tid != pid) session_.processes.NameThread(itid, thread.name);
    TableWriter& table = part_.table(SliceDataTable());
    for (size_t i = 0; i < thread.ids.size(); ++i) {
      const auto slice = slice_ids_.find(Key(ipid, thread.ids[i]));
      if (slice == slice_ids_.end() || thread.durations[i] < 0 || thread.starts[i] < 0 ||
          !IsPossibleTime(SaturatingAdd(thread.starts[i], thread.durations[i]))) {
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      const Nanos start = session_.clocks.Stamp(Clock::kBoot, thread.starts[i]);
      const Nanos end = session_.clocks.Stamp(Clock::kBoot, WrappingAdd(thread.starts[i], thread.durations[i]));
      table.Append(start, end, thread.values[i], slice->second, itid);
    }
  }

  Session& session_;
  PartWriter& part_;
  TrackGroup& group_;
  absl::flat_hash_map<Key, Counter> counters_;
  absl::flat_hash_map<Key, int64_t> slice_ids_;
};

}  // namespace
}  // namespace counters

Plugin AppPlugin() { return MakePlugin<counters::AppWriter>({kAppPlugin}, {}); }

}  // namespace fleetprof
