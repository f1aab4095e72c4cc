// ftrace-plugin's payload.
#include "parse/plugins/ftrace/event.h"
#include "parse/plugins/ftrace/markers.h"
#include "parse/trackers/reorder_window.h"

namespace fleetprof::ftrace {
namespace {

constexpr uint32_t kCommonFields = 50;

constexpr auto kKindByNumber = [] {
  std::array<Kind, 4096> kinds{};
  kinds.fill(Kind::kOther);
  for (size_t i = 0; i < kKinds.size(); ++i) kinds[kKinds[i].number] = static_cast<Kind>(i);
  return kinds;
}();

// For each kind and field number, the argument that the field is: numbers count from 1, texts down from -1.
constexpr auto kArgumentByField = [] {
  std::array<std::array<int8_t, 8>, kKinds.size()> places{};
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    int8_t numbers = 0;
    int8_t texts = 0;
    for (size_t i = 0; i < kKinds[kind].fields.size(); ++i) {
      if (kKinds[kind].fields[i] != '-') places[kind][i + 1] = kKinds[kind].fields[i] == 'n' ? ++numbers : --texts;
    }
  }
  return places;
}();

// Visits each argument with its index.
template <typename OnNumber, typename OnText>
[[gnu::always_inline]] inline void ForEachArgument(const Event& event, OnNumber on_number, OnText on_text) {
  const auto& places = kArgumentByField[static_cast<size_t>(event.kind)];
  for (Wire wire(event.body); wire.Next();) {
    const int place = wire.field() < places.size() ? places[wire.field()] : 0;
    if (place > 0) {
      on_number(place - 1, wire.Int());
    } else if (place < 0) {
      on_text(-place - 1, wire.Bytes());
    } else {
      wire.Skip();
    }
  }
}

[[gnu::always_inline]] inline void ReadShortArguments(Event& event) {
  uint64_t too_large = event.body.size() >> 8;
  const auto on_number = [&](size_t index, uint64_t number) {
    too_large |= (number >> 32) | (index / event.short_numbers.size());
    event.short_numbers[index % event.short_numbers.size()] = static_cast<uint32_t>(number);
  };
  ForEachArgument(event, on_number, [&](size_t index, std::string_view text) {
    event.short_texts[index] = {static_cast<uint8_t>(text.data() - event.body.data()),
                                static_cast<uint8_t>(text.size())};
  });
  event.has_short_arguments = too_large == 0;
}

// Of its common fields, all of which are numbers.
[[gnu::always_inline]] inline int32_t ReadTid(Wire wire) {
  if (wire.NextIsInt(1)) wire.Int();
  if (wire.NextIsInt(2)) wire.Int();
  if (wire.NextIsInt(3)) wire.Int();
  int32_t tid = wire.NextIsInt(4) ? wire.Int32() : 0;
  while (wire.Next()) {
    if (wire.field() > 4) {
      wire.Skip();
    } else if (const int32_t value = wire.Int32(); wire.field() == 4) {
      tid = value;
    }
  }
  return tid;
}

[[gnu::always_inline]] inline void ReadEvent(Wire wire, Event& event) {
  if (wire.NextIsInt(1)) event.ts = wire.Int();
  if (wire.NextIsInt(2)) event.tgid = wire.Int32();
  if (wire.NextIsBytes(3)) event.comm = wire.Bytes();
  if (wire.NextIsBytes(kCommonFields)) event.tid = ReadTid(wire.Message());
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: event.ts = wire.Int(); break;
      case 2: event.tgid = wire.Int32(); break;
      case 3: event.comm = wire.Bytes(); break;
      case kCommonFields: event.tid = ReadTid(wire.Message()); break;
      default:
        if (wire.field() < kCommonFields || !wire.is_bytes()) {
          wire.Skip();
          break;
        }
        event.number = wire.field();
        event.body = wire.Bytes();
    }
  }
  if (event.comm == "<...>") event.comm = {};
  event.kind = event.number < kKindByNumber.size() ? kKindByNumber[event.number] : Kind::kOther;
  if (event.kind != Kind::kOther) ReadShortArguments(event);
  if (event.kind == Kind::kMarker && event.has_short_arguments) Marker::ParseAhead(event);
}

Message::CpuBatch ReadBatch(std::string_view bytes) {
  constexpr size_t kAhead = 8;
  // An event's time and thread alone take more.
  constexpr size_t kLeastEventBytes = 12;
  const size_t most = 1024 + (bytes.size() / kLeastEventBytes);
  Message::CpuBatch batch{.bytes = bytes.size()};
  batch.events.reserve(bytes.size() / 56);
  bool is_in_order = true;
  bool is_cpu_late = false;
  Nanos previous = std::numeric_limits<Nanos>::min();
  for (Wire wire(bytes); wire.NextIsBytes(2) || wire.Next();) {
    if (wire.field() == 2) [[likely]] {
      Event& event = AddEntry(batch.events, most);
      event.cpu = batch.cpu;
      ReadEvent(wire.Message(), event);
      is_in_order &= std::exchange(previous, event.ts) <= event.ts;
      if (batch.events.size() + kAhead < batch.events.capacity()) __builtin_prefetch(&event + kAhead, 1);
    } else if (wire.field() == 1) {
      batch.cpu = wire.Uint32();
      is_cpu_late = !batch.events.empty();
    } else if (wire.field() == 3) {
      batch.kernel_missed_events = wire.Int() != 0;
    } else {
      wire.Skip();
    }
  }
  if (is_cpu_late) {
    for (Event& event : batch.events) event.cpu = batch.cpu;
  }
  if (!is_in_order) SortByTs(batch.events);
  return batch;
}

Message::CpuLosses ReadCpuLosses(Wire wire) {
  Message::CpuLosses losses;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: losses.cpu = wire.Uint32(); break;
      // Overrun, commit overrun and dropped.
      case 3:
      case 4:
      case 8: losses.events += wire.Int(); break;
      default: wire.Skip();
    }
  }
  return losses;
}

void ReadCpuStats(std::string_view bytes, Message& message) {
  const auto [status, clock] = ReadNamedNumber(Wire(bytes), 1, 3);
  if (!clock.empty()) message.event_clock = clock == "mono" ? Clock::kMonotonic : Clock::kBoot;
  ForEachMessage(bytes, 2, [&, at_start = status == 0](Wire cpu) {
    AddEntry(message.cpu_losses, kMaxListedSeries, ReadCpuLosses(cpu)).at_start = at_start;
  });
}

void ReadClock(Wire wire, ClockTracker::Snapshot& snapshot) {
  Clock clock = Clock::kUnknown;
  Nanos time = 0;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: clock = ClockOfPayload(wire.Int()); break;
      case 2: time = ReadTimespec(wire.Message()); break;
      default: wire.Skip();
    }
  }
  snapshot[static_cast<size_t>(clock)] = time;
}

}  // namespace

Arguments ReadBinaryArguments(const Event& event) {
  Arguments arguments;
  ForEachArgument(
      event, [&](size_t index, int64_t number) { arguments.numbers[index] = number; },
      [&](size_t index, std::string_view text) { arguments.texts[index] = text; });
  return arguments;
}

void Message::ReadBinary() {
  for (Wire wire(envelope.payload); wire.Next();) {
    switch (wire.field()) {
      case 1: ReadCpuStats(wire.Bytes(), *this); break;
      case 2: AddEntry(batches, kMaxListedSeries, ReadBatch(wire.Bytes())); break;
      case 5: AddEntry(symbols, kMaxListEntries, ReadNamedNumber(wire.Message())); break;
      case 6: ReadClock(wire.Message(), snapshot ? *snapshot : snapshot.emplace()); break;
      case 8: AddEntry(thread_names, kMaxListEntries, ReadNamedNumber(wire.Message())); break;
      default: wire.Skip();
    }
  }
}

}  // namespace fleetprof::ftrace
