#pragma once

#include "parse/plugins/plugin.h"
#include "proto/timeline.pb.h"

namespace fleetprof::timeline {

using Timeline = pb::Timeline;

// Points into its segment.
struct Event {
  Nanos time = 0;
  Timeline::Kind kind = Timeline::SLICE;
  uint32_t track = 0;
  Nanos duration = 0;
  std::string_view name;
  std::string_view category;
  Cell async_id = kNull;
  int64_t number = 0;
  std::optional<double> real;
  // Where its own end in the message's lists.
  uint32_t args_end = 0;
  uint32_t flows_end = 0;
};

struct Arg {
  std::string_view key;
  // The field that has its value.
  uint32_t field = 0;
  int64_t number = 0;
  std::string_view text;
};

struct Flow {
  uint64_t id = 0;
  bool arrives = false;
  bool leaves = false;
};

struct Message : Decoded {
  // All but the events.
  Timeline rest;
  std::vector<Event> events;
  std::vector<Arg> args;
  std::vector<Flow> flows;

  void Read();

 private:
  void ReadEvent(Wire wire);
  void ReadArg(Wire wire);
};

}  // namespace fleetprof::timeline
