#include "parse/plugins/ascend/tables.h"

#include "store/read/fleet_rows.h"

namespace fleetprof::ascend {
namespace {

Column Device() { return Column::Int("device_id", "The accelerator."); }
Column FullName() { return Column::Symbol("full_op_name", "The operator."); }
Column DeviceTime() { return Column::Time("ts", "On the accelerator's clock, ns."); }

}  // namespace

const Table& LineTable() {
  static const Table table(
      "desc_line", "Every line of every descriptor stream.",
      {Column::Id(), Device(), Column::Symbol("tag", "The stream."),
       Column::Int("line_number", "Within its stream and session, from 1."),
       Column::Text("text", "Without its line end."),
       Column::Symbol("state",
                      "`whole`; `unterminated` if it is the last and has no line end; `cut` if a gap took its end; "
                      "`headless` if one took its start. Only the first two are decoded.")});
  return table;
}

const Table& TaskTable() {
  static const Table table(
      "ascend_task", "Task lines, and the pairs of `nonsink` lines.",
      {Column::Id(), Device(), FullName(), Column::Int("block_dim", "NULL from `nonsink`."),
       Column::Int("task_id", "The task."), Column::Int("stream_id", "Its stream."),
       Column::Symbol("task_key", "What ties it to its runs: STREAM_TASK, or from task 25000 on, TASK.")});
  return table;
}

const Table& OpTable() {
  static const Table table(
      "ascend_op", "Graph lines: one operator each.",
      {Column::Id(), Device(), FullName(),
       Column::Symbol("op_name", "The last part of its name, if it is in a subgraph."),
       Column::Symbol("op_type", "Its kind."), Column::Symbol("subgraph", "Default, Gradients or NULL."),
       Column::Text("op_info", "Its tensors, as JSON."), Column::Internal(Column::Int("name_row", "").To(NameTable))});
  return table;
}

const Table& TensorTable() {
  static const Table table(
      "ascend_tensor", "The inputs and outputs of operators.",
      {Column::Int("op_id", "ascend_op.id.").To(OpTable), Column::Symbol("direction", "input or output."),
       Column::Int("position", "From 0."), Column::Symbol("format", "Its layout."),
       Column::Symbol("data_type", "NUMBER_TYPE_*, or UNKNOWN. It depends on the type base."),
       Column::Int("data_type_number", "As it was reported."),
       Column::Symbol("shape", "Sizes with commas; empty for a scalar.")});
  return table;
}

const Table& PointTable() {
  static const Table table("ascend_point", "Point lines: the operators at which a step is timed.",
                           {Column::Id(), Device(), Column::Int("point_id", "As in ascend_step_point."), FullName()});
  return table;
}

const Table& NameTable() {
  static const Table table("__ascend_name", "An operator name's last task line, and its first graph line.",
                           {Column::Id(), Device(), FullName(), Column::Int("first_task", "").To(TaskTable),
                            Column::Int("task", "").To(TaskTable), Column::Int("op", "").To(OpTable)});
  return table;
}

const Table& KeyTable() {
  static const Table table("__ascend_key", "The operator of a task key's last line.", {Column::Id(), FullName()});
  return table;
}

const Table& TaskRunTable() {
  static const Table table(
      "ascend_task_run", "Each run of each task, from hwts, also of tasks that no line describes.",
      {Column::Id(), DeviceTime(), Column::Int("dur", "ns; NULL if it never ended."), Device(),
       Column::Int("stream_id", "The stream that it ran on, which need not be its task line's."),
       Column::Int("task_id", "The task."), Column::Internal(Column::Int("key_row", "").To(KeyTable)),
       Column::Lookup("full_op_name", "key_row", KeyTable(), "full_op_name", "The operator, if a line names it.")});
  return table;
}

const Table& StepTable() {
  static const Table table(
      "ascend_step",
      "Training steps. From step_num on, these are the columns of MindSpore's step trace, in ticks of 10 ns.",
      {DeviceTime(), Column::Int("dur", "ns."), Device(), Column::Int("step_num", "From 1."),
       Column::Int("start_point", "The end of the step before, or else fp_point."),
       Column::Int("end_point", "Its end."), Column::Int("total", "From start to end."),
       Column::Int("fp_point", "The start of the forward pass."),
       Column::Int("bp_point", "The end of the backward pass."),
       Column::Int("iteration_interval", "From start to fp_point."),
       Column::Int("fp_and_bp", "From fp_point to bp_point."), Column::Int("tail", "From bp_point to the end.")});
  return table;
}

const Table& StepPointTable() {
  static const Table table("ascend_step_point", "Every record of the step trace, those around communication too.",
                           {DeviceTime(), Device(), Column::Int("step_num", "Its step."),
                            Column::Int("point_id", "The point, or the job's id."),
                            Column::Int("stream_id", "Its stream."), Column::Int("task_id", "Its task.")});
  return table;
}

const FleetRows& RunRows() {
  const Field stream = [](ScanColumns& columns) -> FieldGetter {
    return [&devices = columns.Open(TaskRunTable(), "device_id"), &streams = columns.Open(TaskRunTable(), "stream_id"),
            text = std::string()](RowId row) mutable {
      return FieldValue(text = fmt::format("Ascend {} stream {}", devices.Number(row), streams.Number(row)));
    };
  };
  static const FleetRows rows{
      "slice",
      TaskRunTable(),
      {{"dur", FieldOf(TaskRunTable(), "dur")}, {"name", FieldOf(TaskRunTable(), "full_op_name")}, {"track", stream}},
      nullptr,
      {.kind = "task",
       .owner = {"track"},
       .keys = {"device_id", "stream_id"},
       .dur = "dur",
       .name = FieldOf(TaskRunTable(), "full_op_name")}};
  return rows;
}

Schema Tables() {
  return {
      .tables = {&LineTable(), &TaskTable(), &OpTable(), &TensorTable(), &PointTable(), &NameTable(), &KeyTable(),
                 &TaskRunTable(), &StepTable(), &StepPointTable()},
      .views =
          {
              {"ascend_op_run",
               "The finished runs of operators: the rows of ascend_task_run that have a name and a dur.",
               "SELECT * FROM ascend_task_run WHERE full_op_name NOTNULL AND dur NOTNULL"},
              {"ascend_framework",
               "MindSpore's framework_raw file, and device_id: operators with their tasks, then other tasks.",
               "SELECT task_id, stream_id, block_dim, full_op_name, op_name, op_type, subgraph, op_info, device_id "
               "FROM ("
               "SELECT task_id, stream_id, block_dim, o.full_op_name, op_name, op_type, subgraph, op_info, "
               "o.device_id, "
               "0 AS part, o.id AS place FROM ascend_op o LEFT JOIN __ascend_name n ON n.id = o._name_row AND n.op = "
               "o.id "
               "LEFT JOIN ascend_task t ON t.id = n.task UNION ALL "
               "SELECT task_id, stream_id, block_dim, t.full_op_name, NULL, NULL, NULL, NULL, t.device_id, 1, "
               "first_task "
               "FROM __ascend_name n JOIN ascend_task t ON t.id = n.task WHERE n.op ISNULL) ORDER BY device_id, part, "
               "place"},
              {"ascend_op_summary",
               "MindSpore's aicore detail file, where execution_time is an operator's mean in ms; then its runs, type "
               "and "
               "device.",
               "SELECT r.full_op_name, execution_time, runs, op_type, r.device_id FROM (SELECT device_id, "
               "full_op_name, "
               "avg(dur) / 1e6 AS execution_time, count(*) AS runs, min(id) AS place FROM ascend_op_run GROUP BY 1, 2) "
               "r "
               "LEFT JOIN __ascend_name n USING (device_id, full_op_name) LEFT JOIN ascend_op o ON o.id = n.op "
               "ORDER BY r.device_id, place"},
          },
      .fleet_rows = {&RunRows()}};
}

}  // namespace fleetprof::ascend
