// ftrace-plugin's payload.
#include "parse/plugins/ftrace/event.h"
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

void ReadEvent(Wire wire, Event& event) {
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: event.ts = wire.Int(); break;
      case 2: event.tgid = wire.Int32(); break;
      case 3: event.comm = wire.Bytes(); break;
      case kCommonFields: event.tid = static_cast<int32_t>(ReadInts<4>(wire.Message())[3]); break;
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
  // Read here only to fail here; keeping the arguments would double the size of the reorder window.
  if (event.kind != Kind::kOther) ReadBinaryArguments(event);
}

Message::CpuBatch ReadBatch(std::string_view bytes) {
  Message::CpuBatch batch{.bytes = bytes.size()};
  batch.events.reserve(bytes.size() / 56);
  for (Wire wire(bytes); wire.Next();) {
    switch (wire.field()) {
      case 1: batch.cpu = wire.Uint32(); break;
      case 2: ReadEvent(wire.Message(), batch.events.emplace_back()); break;
      case 3: batch.kernel_missed_events = wire.Int() != 0; break;
      default: wire.Skip();
    }
  }
  for (Event& event : batch.events) event.cpu = batch.cpu;
  SortByTs(batch.events);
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
    message.cpu_losses.emplace_back(ReadCpuLosses(cpu)).at_start = at_start;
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
  const auto& places = kArgumentByField[static_cast<size_t>(event.kind)];
  Arguments arguments;
  for (Wire wire(event.body); wire.Next();) {
    const int place = wire.field() < places.size() ? places[wire.field()] : 0;
    if (place > 0) {
      arguments.numbers[place - 1] = wire.Int();
    } else if (place < 0) {
      arguments.texts[-place - 1] = wire.Bytes();
    } else {
      wire.Skip();
    }
  }
  return arguments;
}

void Message::ReadBinary() {
  for (Wire wire(envelope.payload); wire.Next();) {
    switch (wire.field()) {
      case 1: ReadCpuStats(wire.Bytes(), *this); break;
      case 2: batches.push_back(ReadBatch(wire.Bytes())); break;
      case 5: symbols.push_back(ReadNamedNumber(wire.Message())); break;
      case 6: ReadClock(wire.Message(), snapshot ? *snapshot : snapshot.emplace()); break;
      case 8: thread_names.push_back(ReadNamedNumber(wire.Message())); break;
      default: wire.Skip();
    }
  }
}

}  // namespace fleetprof::ftrace
