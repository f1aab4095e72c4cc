#include "store/schema/core_tables.h"

namespace fleetprof {

const Table& DictionaryTable() {
  static const Table table("data_dict",
                           "Text that columns named `*_id` refer to. A very varied session may hold a text twice.",
                           {Column::Id(), Column::Text("data", "The text.").Joined(OnJoin::kKey)});
  return table;
}

const Table& ProcessTable() {
  static const Table table(
      "process", "Processes. Row 0 is the idle task. A pid that is used again gets a new row.",
      {
          Column::Id(),
          Column::Id("ipid", "The same; other tables refer to it."),
          Column::Int("pid", "Process id.").Joined(OnJoin::kKey),
          Column::Symbol("name", "The main thread's last name."),
          Column::Int("start_ts", "Its start, from an agent; or the marker or GPU record that first named the pid.")
              .Joined(OnJoin::kLeast),
          Column::Int("switch_count", "Times its threads were switched out.").Joined(OnJoin::kSum),
          Column::Int("thread_count", "Threads seen.").Joined(OnJoin::kGreatest),
          Column::Int("slice_count", "Threads that closed a slice.").Joined(OnJoin::kGreatest),
          Column::Int("mem_count", "1 if it has rows in process_measure.").Joined(OnJoin::kGreatest),
          // Hidden, so that SELECT * is SmartPerf's.
          Column::Internal(
              Column::Int("started", "Boot time of its start, if an agent reported it.").Joined(OnJoin::kMustAgree)),
          Column::Internal(Column::Symbol("container", "")),
          Column::Internal(Column::Symbol("pod", "")),
          // Plain names would make joins with other tables ambiguous.
          Column::Internal(Column::Symbol("agent_program", "")),
          Column::Internal(Column::Symbol("agent_unit", "")),
          Column::Internal(Column::Symbol("agent_user", "")),
      });
  return table;
}

const Table& TrackTable() {
  static const Table table(
      "track", "Every numeric series of every plugin. The samples are in track_sample.",
      {
          Column::Id(),
          Column::Symbol("name", "What is measured.").Joined(OnJoin::kKey),
          Column::Symbol("unit", "Unit of the values; empty if unknown.").Joined(OnJoin::kKey),
          Column::Symbol("family", "The SmartPerf table that shows its samples, if any.").Joined(OnJoin::kKey),
          Column::Int("ipid", "The process that it belongs to, if any.").Joined(OnJoin::kKey).To(ProcessTable),
          Column::Int("is_real", "1 if the values are floating-point.").Joined(OnJoin::kKey),
          Column::Internal(Column::Int("track_group", "The group whose time column it shares.")),
      });
  return table;
}

const Table& TrackLabelTable() {
  static const Table table("track_label", "What tells apart tracks of one name, such as the GPU or the CPU.",
                           {
                               Column::Int("track_id", "track.id.").To(TrackTable).Joined(OnJoin::kKey),
                               Column::Symbol("key", "The label's name.").Joined(OnJoin::kKey),
                               Column::Symbol("value", "Its value."),
                           });
  return table;
}

Schema CoreSchema() { return {.tables = {&DictionaryTable(), &ProcessTable(), &TrackTable(), &TrackLabelTable()}}; }

}  // namespace fleetprof
