#include "store/schema/core_tables.h"

namespace fleetprof {

const Table& DictionaryTable() {
  static const Table table("data_dict",
                           "Text that columns named `*_id` refer to. A very varied session may hold a text twice.",
                           {Column::Id(), Column::Text("data", "The text.")});
  return table;
}

const Table& ProcessTable() {
  static const Table table(
      "process", "Processes. Row 0 is the idle task. A pid that is used again gets a new row.",
      {
          Column::Id(),
          Column::Id("ipid", "The same; other tables refer to it."),
          Column::Int("pid", "Process id."),
          Column::Symbol("name", "The main thread's last name."),
          Column::Int("start_ts", "Its start, from an agent; or the marker or GPU record that first named the pid."),
          Column::Int("switch_count", "Times its threads were switched out."),
          Column::Int("thread_count", "Threads seen."),
          Column::Int("slice_count", "Threads that closed a slice."),
          Column::Int("mem_count", "1 if it has rows in process_measure."),
          // Hidden, so that SELECT * is SmartPerf's.
          Column::Hidden(Column::Int("started", "Boot time of its start, if an agent reported it.")),
          Column::Hidden(Column::Symbol("container", "")),
          Column::Hidden(Column::Symbol("pod", "")),
          // Plain names would make joins with other tables ambiguous.
          Column::Hidden(Column::Symbol("agent_program", "")),
          Column::Hidden(Column::Symbol("agent_unit", "")),
          Column::Hidden(Column::Symbol("agent_user", "")),
      });
  return table;
}

const Table& TrackTable() {
  static const Table table("track", "Every numeric series of every plugin. The samples are in track_sample.",
                           {
                               Column::Id(),
                               Column::Symbol("name", "What is measured."),
                               Column::Symbol("unit", "Unit of the values; empty if unknown."),
                               Column::Symbol("family", "The SmartPerf table that shows its samples, if any."),
                               Column::Int("ipid", "The process that it belongs to, if any."),
                               Column::Int("is_real", "1 if the values are floating-point."),
                               Column::Hidden(Column::Int("track_group", "The group whose time column it shares.")),
                           });
  return table;
}

const Table& TrackLabelTable() {
  static const Table table("track_label", "What tells apart tracks of one name, such as the GPU or the CPU.",
                           {
                               Column::Int("track_id", "track.id."),
                               Column::Symbol("key", "The label's name."),
                               Column::Symbol("value", "Its value."),
                           });
  return table;
}

Schema CoreSchema() { return {.tables = {&DictionaryTable(), &ProcessTable(), &TrackTable(), &TrackLabelTable()}}; }

}  // namespace fleetprof
