// mock-plugin, the format of SmartPerf's SDK: counters and slices that an application numbers and names itself.
#include "parse/plugins/counters/tables.h"
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof {
namespace counters {
namespace {

// A payload is one message, or a list of them in field 1, where a single message has its counters' names.
bool IsList(std::string_view payload) {
  for (Wire wire(payload); wire.Next();) {
    if (wire.field() != 1) return false;
    for (Wire item = wire.Message(); item.Next();) {
      if (item.field() != 2) return item.is_bytes();
      // Field 2 is a name, or else a sample, which starts with the tag of a varint: a control character.
      const std::string_view bytes = item.Bytes();
      if (!bytes.empty()) return bytes[0] == 0x08 || bytes[0] == 0x10 || bytes[0] == 0x18;
    }
  }
  return false;
}

struct CountersMessage : Decoded {
  std::vector<NamedNumber> counter_names;
  std::vector<std::array<int64_t, 3>> samples;
  std::vector<NamedNumber> slice_names;
  std::vector<std::array<int64_t, 4>> slices;

  void ReadOne(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: AddEntry(counter_names, kMaxListedSeries, ReadNamedNumber(wire.Message())); break;
        case 2: AddEntry(samples, kMaxListEntries, ReadInts<3>(wire.Message())); break;
        case 3: AddEntry(slice_names, kMaxListedSeries, ReadNamedNumber(wire.Message())); break;
        case 4: AddEntry(slices, kMaxListEntries, ReadInts<4>(wire.Message())); break;
        default: wire.Skip();
      }
    }
  }

  void Read() {
    if (!IsList(envelope.payload)) return ReadOne(Wire(envelope.payload));
    ForEachMessage(envelope.payload, 1, [&](Wire item) { ReadOne(item); });
  }
};

class CountersWriter final : public ApplierOf<CountersMessage> {
 public:
  explicit CountersWriter(Session& session)
      : session_(session), part_(session.part), group_(part_.NewGroup(TrackGroup::Kind::kChanges)) {}

  size_t memory_bytes() const override { return (counters_.capacity() + slice_rows_.capacity()) * 32; }

 private:
  struct Counter {
    RowId row;
    TrackSlot track;
  };

  const Counter& CounterOf(int32_t id) {
    if (const auto found = counters_.find(id); found != counters_.end()) return found->second;
    const std::string number = std::to_string(id);
    const TrackSlot track = part_.DefineTrack(
        group_,
        {.name = "counter." + number, .family = tracks::kApplicationFamily, .labels = {{"counter_id", number}}});
    return counters_[id] = {part_.table(CounterTable()).Append(id, Symbol{}, group_.track_id(track)), track};
  }

  void WriteNames(const CountersMessage& message) {
    for (const auto& [id, name] : message.counter_names) {
      const Counter& counter = CounterOf(static_cast<int32_t>(id));
      part_.table(CounterTable()).Set(counter.row, CounterTable().SlotOf("counter_name"), part_.Intern(name).id);
      if (!name.empty()) part_.RenameTrack(group_.track_id(counter.track), name);
    }
    for (const auto& [id, name] : message.slice_names) {
      TableWriter& table = part_.table(SliceObjectTable());
      const auto [row, is_new] = slice_rows_.try_emplace(static_cast<int32_t>(id));
      if (is_new) row->second = table.Append(row->first, Symbol{});
      table.Set(row->second, SliceObjectTable().SlotOf("slice_name"), part_.Intern(name).id);
    }
  }

  void Write(CountersMessage& message) override {
    WriteNames(message);
    std::optional<Nanos> frame;
    for (const auto& [id, value, time] : message.samples) {
      if (!session_.clocks.Admits(time)) continue;
      if (counters_.size() >= kMaxListedSeries && !counters_.contains(static_cast<int32_t>(id))) {
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      const Nanos ts = session_.clocks.Stamp(Clock::kReal, time);
      if (std::exchange(frame, ts) != ts) group_.BeginFrame(ts);
      group_.Add(CounterOf(static_cast<int32_t>(id)).track, static_cast<int32_t>(value));
    }
    for (const auto& [id, value, start, end] : message.slices) {
      if (!session_.clocks.Admits(start) || !session_.clocks.Admits(end)) continue;
      const Nanos start_ts = session_.clocks.Stamp(Clock::kReal, start);
      // A slice that never ended has no end time.
      const Cell end_ts = end == 0 ? kNull : session_.clocks.Stamp(Clock::kReal, end);
      part_.table(SliceDataTable())
          .Append(start_ts, end_ts, static_cast<int32_t>(value), static_cast<int32_t>(id), kNull);
    }
  }

  Session& session_;
  PartWriter& part_;
  TrackGroup& group_;
  absl::flat_hash_map<int32_t, Counter> counters_;
  absl::flat_hash_map<int32_t, RowId> slice_rows_;
};

}  // namespace
}  // namespace counters

Plugin CountersPlugin() { return MakePlugin<counters::CountersWriter>({"mock-plugin"}, counters::Tables()); }

}  // namespace fleetprof
