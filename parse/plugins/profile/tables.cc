#include "parse/plugins/profile/tables.h"

#include "proto/profile_names.h"
#include "store/read/fleet_rows.h"
#include "store/schema/core_tables.h"

namespace fleetprof::profile {

const Table& SampleTable() {
  static const Table table(
      "perf_sample", "Sampled stacks. An imported sample has a row for each of its value types.",
      {
          Column::Id(),
          Column::Int("callchain_id", "perf_callchain.callchain_id.").To(CallchainTable, "callchain_id"),
          Column::Int("timeStamp", "The same as timestamp_trace."),
          Column::Int("thread_id", "The tid; see perf_thread."),
          Column::Int("event_count", "What the sample stands for: ns of CPU time from an agent, or else its value."),
          Column::Int("event_type_id", "perf_report.id.").To(ReportTable),
          Column::Time("timestamp_trace"),
          Column::Int("cpu_id", "The CPU."),
          Column::Symbol("thread_state", "Always -, as SmartPerf has it for all but scheduler events."),
      });
  return table;
}

const Table& ValueTable() {
  static const Table table("_perf_value", "The rows of `perf_value`.",
                           {Column::Time(), Column::Symbol("type", ""), Column::Symbol("unit", ""),
                            Column::Int("callchain_id", "").To(CallchainTable, "callchain_id"), Column::Int("pid", ""),
                            Column::Symbol("process", ""), Column::Int("value", ""), Column::Symbol("labels", "")});
  return table;
}

const Table& CallchainTable() {
  static const Table table(
      "perf_callchain", "The frames of sampled stacks, each stack once. `perf_frame` shows them with their texts.",
      {
          Column::Id(),
          Column::Int("callchain_id", "The stack, numbered from 1.").To(CallchainTable, "callchain_id"),
          Column::Int("depth", "0 is the outermost frame."),
          Column::Int("ip", "The instruction's address in the process."),
          Column::Int("vaddr_in_file", "The function's address in its file; or the instruction's, if that is unknown."),
          Column::Int("offset_to_vaddr", "The instruction's distance from that."),
          Column::Int("file_id", "perf_files.file_id.").To(FilesTable, "file_id"),
          Column::Int("symbol_id", "perf_files.serial_id; -1 without a name or a file."),
          Column::Int("name", "The function, in data_dict.").To(DictionaryTable),
          Column::Int("source_file_id", "From pprof or Python: the source file, in data_dict.").To(DictionaryTable),
          Column::Int("line_number", "And the line."),
          // Hidden, so that SELECT * is SmartPerf's.
          Column::Internal(Column::Symbol("frame_file", "")),
          Column::Internal(Column::Symbol("frame_build_id", "")),
          Column::Internal(Column::Lookup("frame_name", "name", DictionaryTable(), "data", "")),
      });
  return table;
}

const Table& FilesTable() {
  static const Table table(
      "perf_files", "The functions that sampled stacks hold, by file.",
      {Column::Id(), Column::Int("file_id", "The file, numbered from 0.").To(FilesTable, "file_id"),
       Column::Int("serial_id", "The function within it; -1 in the one row of a file with none."),
       Column::Symbol("symbol", "The function's name."), Column::Symbol("path", "The file's.")});
  return table;
}

const Table& PerfThreadTable() {
  static const Table table(
      "perf_thread", "The threads that were sampled, and the main threads of their processes.",
      {Column::Id(), Column::Int("thread_id", "The tid.").Joined(OnJoin::kKey),
       Column::Int("process_id", "The pid.").Joined(OnJoin::kKey), Column::Symbol("thread_name", "Its last name.")});
  return table;
}

const Table& ReportTable() {
  static const Table table(
      "perf_report", "What the rows of perf_sample count.",
      {Column::Id(), Column::Symbol("report_type", "Always config_name."),
       Column::Symbol("report_value", "sw-cpu-clock from an agent, or else the value type.").Joined(OnJoin::kKey)});
  return table;
}

Schema Tables() {
  const auto own = [](const char* column) { return FieldOf(ValueTable(), column); };
  static const FleetRows samples{
      "stack_sample",
      ValueTable(),
      {{"type", own("type")},
       {"value", own("value")},
       {"unit", own("unit")},
       {"pid", own("pid")},
       {"process", own("process")},
       {"stack", StackField(ValueTable(), CallchainTable(), FieldOf(CallchainTable(), "frame_name"))}}};
  return {
      .tables = {&SampleTable(), &ValueTable(), &CallchainTable(), &FilesTable(), &PerfThreadTable(), &ReportTable()},
      .views = {{"perf_value",
                 "A row for each sampled stack and value type. The agent's types are samples (count), and cpu "
                 "and off_cpu (nanoseconds); files have their own. labels is a JSON object, or NULL.",
                 fmt::format("SELECT ts, type, iif(unit = '{0}', 'count', unit) AS unit, callchain_id, pid, process, "
                             "iif(unit = '{0}', value / {1}.0, value) AS value, labels FROM _perf_value",
                             kMillionths, kMillion)},
                {"perf_frame",
                 "The frames of sampled stacks; depth 0 is the outermost. One without a function is named by its file "
                 "and address, as libfoo.so+0x1a2b, or else [unknown].",
                 "SELECT callchain_id, depth, _frame_name AS name, _frame_file AS file, _frame_build_id AS build_id "
                 "FROM perf_callchain"}},
      .stacks =
          {{"SELECT DISTINCT type, unit FROM _perf_value WHERE ts " + std::string(kInRange),
            "SELECT type, pid, process, callchain_id AS stack, value, ts FROM _perf_value WHERE ts " +
                std::string(kInRange),
            // The kernel is loaded at a random place, so its addresses are not those of its debug file.
            "SELECT callchain_id, _frame_name, _frame_file, iif(_frame_file GLOB '[[]kernel*', NULL, _frame_build_id), "
            "vaddr_in_file + offset_to_vaddr, symbol_id != -1 FROM perf_callchain",
            fmt::format("SELECT value FROM trace_config WHERE key = '{}'", kDefaultTypeSetting),
            /*has_snapshots=*/true}},
      .fleet_rows = {&samples}};
}

}  // namespace fleetprof::profile
