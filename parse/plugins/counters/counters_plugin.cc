// mock-plugin, the format of SmartPerf's SDK: counters and slices that an application numbers and names itself.
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof {
namespace {

const Table& CounterTable() {
  static const Table table("__counter", "Ties a counter's number to its track.",
                           {Column::Int("counter_id", ""), Column::Symbol("counter_name", "NULL until named."),
                            Column::Int("track_id", "")});
  return table;
}

const Table& SliceObjectTable() {
  static const Table table(
      "slice_object", "The names of an application's slices.",
      {Column::Int("slice_id", "The application's number."), Column::Symbol("slice_name", "Its last name.")});
  return table;
}

const Table& SliceDataTable() {
  static const Table table(
      "slice_data", "An application's slices.",
      {Column::Time("start_ts"), Column::Int("end_ts", "Boot time, ns."),
       Column::Int("value", "The application's value."), Column::Int("slice_id", "slice_object.slice_id.")});
  return table;
}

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
        case 1: counter_names.push_back(ReadNamedNumber(wire.Message())); break;
        case 2: samples.push_back(ReadInts<3>(wire.Message())); break;
        case 3: slice_names.push_back(ReadNamedNumber(wire.Message())); break;
        case 4: slices.push_back(ReadInts<4>(wire.Message())); break;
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
    const TrackSlot track =
        part_.DefineTrack(group_, {.name = "counter." + number, .labels = {{"counter_id", number}}});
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
      const Nanos ts = session_.clocks.Stamp(Clock::kReal, time);
      if (std::exchange(frame, ts) != ts) group_.BeginFrame(ts);
      group_.Add(CounterOf(static_cast<int32_t>(id)).track, static_cast<int32_t>(value));
    }
    for (const auto& [id, value, start, end] : message.slices) {
      const Nanos start_ts = session_.clocks.Stamp(Clock::kReal, start);
      // A slice that never ended has no end time.
      const Cell end_ts = end == 0 ? kNull : session_.clocks.Stamp(Clock::kReal, end);
      part_.table(SliceDataTable()).Append(start_ts, end_ts, static_cast<int32_t>(value), static_cast<int32_t>(id));
    }
  }

  Session& session_;
  PartWriter& part_;
  TrackGroup& group_;
  absl::flat_hash_map<int32_t, Counter> counters_;
  absl::flat_hash_map<int32_t, RowId> slice_rows_;
};

}  // namespace

Plugin CountersPlugin() {
  Schema schema{
      .tables = {&CounterTable(), &SliceObjectTable(), &SliceDataTable()},
      .views = {{"gpu_counter_object", "The names of an application's counters, which are also its tracks' names.",
                 "SELECT counter_id, counter_name FROM __counter WHERE counter_name IS NOT NULL"},
                {"gpu_counter", "The samples of an application's counters.",
                 "SELECT ts, counter_id, value FROM __counter CROSS JOIN track_sample USING (track_id)"}}};
  const std::initializer_list<std::pair<const char*, const char*>> aliases = {
      {"counter_table", "gpu_counter"},
      {"slice_table", "slice_data"},
      {"slice_object_table", "slice_object"},
      {"mock_plugin_counter_table", "gpu_counter"},
      {"mock_plugin_counterobj_table", "gpu_counter_object"},
      {"mock_plugin_slice_table", "slice_data"},
      {"mock_plugin_sliceobj_table", "slice_object"},
  };
  for (const auto& [alias, table] : aliases) {
    schema.views.push_back(
        {alias, fmt::format("SmartPerf's name for {}.", table), fmt::format("SELECT * FROM {}", table)});
  }
  return MakePlugin<CountersWriter>({"mock-plugin"}, std::move(schema));
}

}  // namespace fleetprof
