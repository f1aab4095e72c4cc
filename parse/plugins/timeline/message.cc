#include "parse/plugins/timeline/message.h"

namespace fleetprof::timeline {

void Message::ReadArg(Wire wire) {
  Arg& arg = AddEntry(args, kMaxListEntries);
  while (wire.Next()) {
    switch (wire.field()) {
      case Timeline::Arg::kKeyFieldNumber: arg.key = wire.Bytes(); break;
      case Timeline::Arg::kTextFieldNumber:
        arg.field = wire.field();
        arg.text = wire.Bytes();
        break;
      case Timeline::Arg::kNumberFieldNumber:
      case Timeline::Arg::kFlagFieldNumber:
        arg.field = wire.field();
        arg.number = wire.Int();
        break;
      default: wire.Skip();
    }
  }
}

void Message::ReadEvent(Wire wire) {
  using Fields = Timeline::Event;
  Event& event = AddEntry(events, kMaxListEntries / 4);
  const auto add_flow = [&](bool arrives, bool leaves) {
    AddEntry(flows, kMaxListEntries, Flow{static_cast<uint64_t>(wire.Fixed()), arrives, leaves});
  };
  while (wire.Next()) {
    switch (wire.field()) {
      case Fields::kKindFieldNumber: event.kind = static_cast<Timeline::Kind>(wire.Int32()); break;
      case Fields::kTrackFieldNumber: event.track = wire.Uint32(); break;
      case Fields::kDurationFieldNumber: event.duration = wire.Int(); break;
      case Fields::kNameFieldNumber: event.name = wire.Bytes(); break;
      case Fields::kCategoryFieldNumber: event.category = wire.Bytes(); break;
      case Fields::kAsyncIdFieldNumber: event.async_id = wire.Int(); break;
      case Fields::kNumberFieldNumber: event.number = wire.Int(); break;
      case Fields::kRealFieldNumber: event.real = wire.Double(); break;
      case Fields::kArgsFieldNumber: ReadArg(wire.Message()); break;
      case Fields::kStartsFlowsFieldNumber: add_flow(false, true); break;
      case Fields::kContinuesFlowsFieldNumber: add_flow(true, true); break;
      case Fields::kEndsFlowsFieldNumber: add_flow(true, false); break;
      default: wire.Skip();
    }
  }
  event.args_end = args.size();
  event.flows_end = flows.size();
}

void Message::Read() {
  constexpr size_t kMaxDefinitionBytes = size_t{8} << 10;
  constexpr int kMaxLabels = 16;
  const auto read_into = [](google::protobuf::MessageLite* entry, int entries, std::string_view sent) {
    if (std::cmp_greater(entries, kMaxListedSeries) || sent.size() > kMaxDefinitionBytes)
      throw OverLimit("it defines too much");
    if (!entry->ParseFromArray(sent.data(), static_cast<int>(sent.size())))
      throw Wire::Malformed("a definition is malformed");
  };
  std::vector<Nanos> times;
  events.reserve(envelope.payload.size() / 32);
  for (Wire wire(envelope.payload); wire.Next();) {
    switch (wire.field()) {
      case Timeline::kNamesFieldNumber: read_into(rest.add_names(), rest.names_size(), wire.Bytes()); break;
      case Timeline::kTracksFieldNumber:
        read_into(rest.add_tracks(), rest.tracks_size(), wire.Bytes());
        if (rest.tracks().rbegin()->counter().labels_size() > kMaxLabels)
          throw OverLimit("a counter has too many labels");
        break;
      case Timeline::kEventsFieldNumber: ReadEvent(wire.Message()); break;
      case Timeline::kTimesFieldNumber:
        wire.Ints([&](int64_t step) {
          AddEntry(times, kMaxListEntries, WrappingAdd(times.empty() ? 0 : times.back(), step));
        });
        break;
      case Timeline::kInvalidFieldNumber: rest.set_invalid(wire.Int()); break;
      case Timeline::kUnsupportedFieldNumber: rest.set_unsupported(wire.Int()); break;
      case Timeline::kUndefinedFieldNumber: rest.set_undefined(wire.Int()); break;
      default: wire.Skip();
    }
  }
  if (times.size() != events.size()) throw Wire::Malformed("it has not one time for each event");
  for (size_t i = 0; i < times.size(); ++i) events[i].time = times[i];
}

}  // namespace fleetprof::timeline
