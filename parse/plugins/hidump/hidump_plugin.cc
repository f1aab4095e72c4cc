// hidump-plugin: frames per second.
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof {
namespace {

const Table& HidumpTable() {
  static const Table table("hidump", "Frame rate. Also the track `display.fps`.",
                           {Column::Id(), Column::Time(), Column::Int("fps", "Frames per second.")});
  return table;
}

struct HidumpMessage : Decoded {
  struct Event {
    Clock clock = Clock::kUnknown;
    Nanos time = 0;
    uint32_t fps = 0;
  };
  std::vector<Event> events;

  void Read() {
    ForEachMessage(envelope.payload, 1, [&](Wire wire) {
      Event& event = AddEntry(events, kMaxListEntries);
      while (wire.Next()) {
        switch (wire.field()) {
          case 1: event.clock = ClockOfPayload(wire.Int()); break;
          case 2: event.time = ReadTimespec(wire.Message()); break;
          case 3: event.fps = wire.Uint32(); break;
          default: wire.Skip();
        }
      }
    });
  }
};

class HidumpWriter final : public ApplierOf<HidumpMessage> {
 public:
  explicit HidumpWriter(Session& session)
      : session_(session),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        fps_(session.part.DefineTrack(group_, {"display.fps", "Hz"})) {}

 private:
  void Write(HidumpMessage& message) override {
    session_.stats.Count("hidump_fps", StatType::kReceived, std::ssize(message.events));
    for (const HidumpMessage::Event& event : message.events) {
      if (!session_.clocks.Admits(event.time)) continue;
      const Nanos ts = session_.clocks.Stamp(event.clock, event.time);
      session_.part.table(HidumpTable()).Append(ts, event.fps);
      group_.BeginFrame(ts);
      group_.Add(fps_, event.fps);
    }
  }

  Session& session_;
  TrackGroup& group_;
  const TrackSlot fps_;
};

}  // namespace

Plugin HidumpPlugin() {
  return MakePlugin<HidumpWriter>({"hidump-plugin", "/data/local/tmp/libhidumpplugin.z.so"},
                                  {.tables = {&HidumpTable()}});
}

}  // namespace fleetprof
