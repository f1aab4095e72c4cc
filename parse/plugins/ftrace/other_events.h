#pragma once

#include "base/json_writer.h"
#include "parse/plugins/ftrace/event.h"

namespace fleetprof::ftrace {

// Writes any event to the table `event`, with named fields.
class OtherEvents {
 public:
  explicit OtherEvents(PartWriter& part) : part_(part) {}

  void Write(const Event& event, Nanos ts);

 private:
  PartWriter& part_;
  JsonWriter json_;
};

}  // namespace fleetprof::ftrace
