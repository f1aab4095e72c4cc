#pragma once

#include "store/schema/table.h"

namespace fleetprof {

inline const Table& EventTable() {
  static const Table table(
      "event",
      "Events that have no table of their own, or came too late for it. Read a field with `fields ->> 'name'`.",
      {
          Column::Id(),
          Column::Time(),
          Column::Symbol("source", "ftrace, hisysevent, xpower or ffrt."),
          Column::Symbol("name", "The event; `unknown_N` for an ftrace event of the unknown number N."),
          Column::Int("cpu", "Where it happened, if known."),
          Column::Int("tid", "The thread's id, if known."),
          Column::Text("fields", "Its fields, as a JSON object."),
          Column::Blob("data", "Its bytes, if its fields are not known or cannot be read."),
      });
  return table;
}

}  // namespace fleetprof
