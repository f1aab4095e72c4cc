#include "parse/plugins/nativehook/message.h"

namespace fleetprof::nativehook {
namespace {

// A letter for each field from 1 on: pid, tid, address, size, frames, thread name, stack, label, kind of trace.
void ReadEventFields(std::string_view layout, Event& event, int64_t& trace_type) {
  for (Wire wire(event.body); wire.Next();) {
    switch (wire.field() <= layout.size() ? layout[wire.field() - 1] : '-') {
      case 'p': event.pid = wire.Int32(); break;
      case 't': event.tid = wire.Int32(); break;
      case 'a': event.address = wire.Int(); break;
      case 's': event.size = wire.Int(); break;
      case 'n': event.thread_name_id = wire.Uint32(); break;
      case 'c': event.stack_id = wire.Uint32(); break;
      case 'l': event.tag = wire.Bytes(); break;
      case 'k': trace_type = wire.Int(); break;
      case 'f':
        event.frames_field = wire.field();
        Frame::Read(wire.Message());
        break;
      default: wire.Skip();
    }
  }
}

// Nothing for a kind that has no table.
std::optional<Event> ReadHookEvent(uint32_t field, std::string_view body) {
  using Kind = Event::Kind;
  constexpr int64_t kVulkanType = 2;
  constexpr int64_t kOpenClType = 4;
  Event event{.body = body};
  int64_t trace_type = 0;
  const auto read = [&](Kind kind, Family family, std::string_view layout) {
    event.kind = kind;
    event.family = family;
    ReadEventFields(layout, event, trace_type);
    return event;
  };
  switch (field) {
    case 3: return read(Kind::kAllocation, Family::kHeap, "ptasfnc");
    case 4: return read(Kind::kRelease, Family::kHeap, "ptafnc");
    case 5: return read(Kind::kAllocation, Family::kMmap, "ptalsfnc");
    case 6: return read(Kind::kRelease, Family::kMmap, "ptasfnc");
    case 7: return read(Kind::kTag, Family::kMmap, "aslp");
    case 15: StatisticOf(event); return read(Kind::kStatistic, Family::kHeap, "pc-----l");
    case 16: read(Kind::kAllocation, Family::kHeap, "ptaklsfnc"); break;
    case 17: read(Kind::kRelease, Family::kHeap, "ptaklfnc"); break;
    default: break;
  }
  if (trace_type < kVulkanType || trace_type > kOpenClType) return std::nullopt;
  event.family = static_cast<Family>(static_cast<int64_t>(Family::kVulkan) + trace_type - kVulkanType);
  return event;
}

// The same for definitions: id, pid, text, frame, number, list of ids, list of addresses, ELF symbols.
Definition ReadDefinition(uint32_t field, Wire wire) {
  constexpr std::array<std::string_view, 7> kLayouts = {"itp", "itp", "itp", "pnnni", "innnetp", "ifp", "ilap"};
  const std::string_view layout = kLayouts[field - static_cast<uint32_t>(Definition::Kind::kFile)];
  Definition definition{.kind = static_cast<Definition::Kind>(field)};
  definition.numbers.resize(layout.find('n') == std::string_view::npos ? 0 : 3);
  while (wire.Next()) {
    switch (const char letter = wire.field() <= layout.size() ? layout[wire.field() - 1] : '-') {
      case 'i': definition.id = wire.Uint32(); break;
      case 'p': definition.pid = wire.Int32(); break;
      case 't': definition.text = wire.Bytes(); break;
      case 'e': definition.elf_symbols = wire.Bytes(); break;
      case 'f': definition.frame = Frame::Read(wire.Message()); break;
      case 'n': definition.numbers[wire.field() - 2] = wire.Int(); break;
      case 'l':
      case 'a':
        definition.numbers_are_addresses = letter == 'a';
        wire.Ints([&](int64_t number) { AddEntry(definition.numbers, kMaxListEntries, number); });
        break;
      default: wire.Skip();
    }
  }
  return definition;
}

void ReadItem(Wire wire, Message& message) {
  int64_t seconds = 0;
  int64_t nanos = 0;
  std::optional<Event> event;
  while (wire.Next()) {
    const uint32_t field = wire.field();
    if (field <= 2) {
      (field == 1 ? seconds : nanos) = wire.Int();
    } else if (!wire.is_bytes()) {
      wire.Skip();
    } else if (field >= static_cast<uint32_t>(Definition::Kind::kFile) &&
               field <= static_cast<uint32_t>(Definition::Kind::kStack)) {
      AddEntry(message.definitions, kMaxListEntries, ReadDefinition(field, wire.Message())).position =
          message.events.size();
    } else {
      event = ReadHookEvent(field, wire.Bytes());
      message.unsupported_events += event ? 0 : 1;
    }
  }
  if (event) AddEntry(message.events, kMaxListEntries, *event).ts = FromTimespec(seconds, nanos);
}

Clock ClockNamed(std::string_view name) {
  constexpr std::array<std::string_view, kClockCount> kNames = {"",     "boot",        "realtime", "realtime_coarse",
                                                                "mono", "mono_coarse", "mono_raw"};
  const auto* found = std::find(kNames.begin() + 1, kNames.end(), name);
  return found == kNames.end() ? Clock::kReal : static_cast<Clock>(found - kNames.begin());
}

}  // namespace

Frame Frame::Read(Wire wire) {
  Frame frame;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: frame.ip = wire.Int(); break;
      case 3: frame.symbol = wire.Bytes(); break;
      case 4: frame.file = wire.Bytes(); break;
      case 5: frame.offset = wire.Int(); break;
      case 6: frame.symbol_offset = wire.Int(); break;
      case 7: frame.symbol_id = wire.Uint32(); break;
      case 8: frame.file_id = wire.Uint32(); break;
      default: wire.Skip();
    }
  }
  return frame;
}

std::array<int64_t, 5> StatisticOf(const Event& event) {
  const auto fields = ReadInts<7>(Wire(event.body));
  return {fields[2], fields[3], fields[4], fields[5], fields[6]};
}

void Message::Read() {
  if (!envelope.is_config()) return ForEachMessage(envelope.payload, 1, [&](Wire item) { ReadItem(item, *this); });
  const auto [seconds, clock_name] = ReadNamedNumber(Wire(envelope.payload), 22, 23);
  statistics_interval = WrappingMul(static_cast<uint32_t>(seconds), kSecond);
  clock = ClockNamed(clock_name);
}

}  // namespace fleetprof::nativehook
