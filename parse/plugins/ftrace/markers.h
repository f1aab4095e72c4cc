#pragma once

#include "parse/plugins/ftrace/counters.h"
#include "parse/plugins/ftrace/frames.h"
#include "parse/trackers/slice_tracker.h"

namespace fleetprof::ftrace {

// What programs write to trace_marker:
//   B|pid|name[|I30[|args]]   E[|pid]   C|pid|name|value   S|pid|name|cookie[|I30[|category[|args]]] F|pid|name|cookie
//   G|pid|category|name|cookie   H|pid|category[|name]|cookie   I|pid|name   N|pid|category|name
// Old versions have a space before the number.
struct Marker {
  char phase = 0;
  // 0 if it has none.
  int32_t pid = 0;
  std::string_view name;
  int64_t value = 0;
  // In its place, for a counter whose value has a fraction.
  std::optional<double> real;
  // What follows the number, without its bar.
  std::string_view rest;
  std::string_view category;

  // Nothing if the text is no marker.
  static std::optional<Marker> Parse(std::string_view text);

  // For the decode step, which has cores to spare. Notes a B or an E, as most are, in the event's unused numbers.
  static void ParseAhead(Event& event);
  // Nothing if ParseAhead noted none.
  static std::optional<Marker> ParsedAhead(const Arguments& arguments) {
    const auto [phase, pid, offset, size] =
        std::array{arguments.id(0), arguments.id(1), arguments.id(2), arguments.id(3)};
    if (phase == 0) return std::nullopt;
    return Marker{.phase = static_cast<char>(phase), .pid = pid, .name = arguments.texts[0].substr(offset, size)};
  }
};

class Markers {
 public:
  Markers(Session& session, SliceTracker& slices, Counters& counters, Frames& frames)
      : session_(session), slices_(slices), counters_(counters), frames_(frames) {}

  // False if it ends a slice that is not open, or begins an async one that is.
  bool Write(Nanos ts, const Event& event, const Marker& marker);

 private:
  void Begin(Nanos ts, Itid itid, std::string_view name);
  bool End(Nanos ts, Itid itid);
  bool BeginAsync(Nanos ts, Itid emitter, Ipid ipid, const Marker& marker);
  // Valid until the next call.
  std::string_view WithoutChain(std::string_view name);

  Session& session_;
  SliceTracker& slices_;
  Counters& counters_;
  Frames& frames_;
  std::string name_;
};

}  // namespace fleetprof::ftrace
