#include "parse/plugins/ftrace/tables.h"

#include "parse/trackers/process_tracker.h"

#include "parse/trackers/args_tracker.h"
#include "parse/trackers/thread_fields.h"

namespace fleetprof::ftrace {

const Table& SchedSliceTable() {
  static const Table table(
      "_sched_slice", "The rows of sched_slice.",
      {Column::Id(), Column::Time(), Column::Duration("dur", "cpu", ""), Column::Int("cpu", ""),
       Column::Int("itid", "").To(ThreadTable), Column::Lookup("ipid", "itid", ThreadTable(), "ipid", ""),
       Column::Symbol("end_state", ""), Column::Int("priority", "")});
  return table;
}

const Table& ThreadStateTable() {
  static const Table table(
      "thread_state", "What each thread but the idle ones was doing.",
      {
          Column::Id(),
          Column::Time(),
          Column::Duration("dur", "itid", "ns; NULL if it never ended."),
          Column::Int("cpu", "While running."),
          Column::Int("itid", "The thread.").To(ThreadTable),
          Column::Lookup("tid", "itid", ThreadTable(), "tid", "Its id."),
          Column::Lookup("pid", "itid", ThreadTable(), "pid", "Its process's id."),
          Column::Symbol(
              "state",
              "Running, R (runnable), R+ (preempted), S, D, DK, T, t, X, Z, P or I; D and DK gain -IO or -NIO."),
          Column::Int("arg_setid", "args.argset, with why it was blocked.").To(ArgsTable, "argset"),
      });
  return table;
}

const Table& RawTable() {
  static const Table table(
      "raw", "Wakeups and idle changes.",
      {
          Column::Id(),
          Column::Time(),
          Column::Symbol("name", "sched_wakeup, sched_wakeup_new, sched_waking or cpu_idle."),
          Column::Int("cpu", "The CPU that it concerns."),
          Column::Int("itid", "The thread that is woken; for sched_waking, the one that wakes.").To(ThreadTable),
          Column::Internal(Column::Int("other_itid", "The other of the two.").To(ThreadTable)),
      });
  return table;
}

const Table& IrqTable() {
  static const Table table(
      "_irq", "The rows of irq.",
      {Column::Id(), Column::Time(), Column::Int("dur", ""), Column::Int("callid", ""), Column::Symbol("cat", ""),
       Column::Symbol("name", ""), Column::Int("argsetid", "").To(ArgsTable, "argset")});
  return table;
}

const Table& FenceTable() {
  static const Table table(
      "dma_fence", "Events of DMA fences.",
      {Column::Id(), Column::Time(), Column::Int("dur", "ns since the timeline's event before; 0 for its first."),
       Column::Symbol("cat", "The event."), Column::Symbol("driver", "The fence's driver."),
       Column::Symbol("timeline", "Its timeline."), Column::Int("context", "Its context."),
       Column::Int("seqno", "Its number.")});
  return table;
}

const Table& SymbolTable() {
  static const Table table(
      "symbols", "Kernel functions.",
      {Column::Id(), Column::Text("funcname", "Its name."), Column::Int("addr", "Its address.").Joined(OnJoin::kKey)});
  return table;
}

namespace {

const FleetRows& StayRows() {
  const auto own = [](const char* column) { return FieldOf(SchedSliceTable(), column); };
  static const FleetRows rows{
      "sched",
      SchedSliceTable(),
      WithThreadFields(
          SchedSliceTable(), "itid",
          {{"dur", own("dur")}, {"cpu", own("cpu")}, {"end_state", own("end_state")}, {"priority", own("priority")}}),
      nullptr,
      {.kind = "cpu",
       .owner = {"cpu"},
       .keys = {"cpu", "itid"},
       .dur = "dur",
       .name = FieldIf(own("itid.name"), own("itid.name"), own("itid.tid")),
       .shown = FieldExcept(own("itid.tid"), {0})}};
  return rows;
}

// Sleep is left blank, so that a short run shows in a pixel that is mostly sleep.
const FleetRows& StateRows() {
  const Field state = FieldOf(ThreadStateTable(), "state");
  static const FleetRows rows{"",
                              ThreadStateTable(),
                              WithThreadFields(ThreadStateTable(), "itid", {}),
                              nullptr,
                              {.kind = "state",
                               .owner = {"pid", "tid"},
                               .keys = {"itid", "state"},
                               .dur = "dur",
                               .name = state,
                               .shown = FieldExcept(state, {"S", "I", "P", "X", "Z"})}};
  return rows;
}

}  // namespace

Schema Tables() {
  return {
      .tables = {&SchedSliceTable(), &ThreadStateTable(), &RawTable(), &IrqTable(), &FenceTable(), &SymbolTable()},
      .views =
          {
              {"sched_slice",
               "What each CPU ran, the idle task included. dur and end_state are NULL on a CPU's last row.",
               "SELECT id, ts, dur, ts + dur AS ts_end, cpu, itid, ipid, end_state, priority, NULL AS arg_setid FROM "
               "_sched_slice"},
              {"instant", "Wakeups: the thread `ref` was woken by the thread `wakeup_from`.",
               "SELECT ts, name, iif(name = 'sched_waking', _other_itid, itid) AS ref, iif(name = 'sched_waking', "
               "itid, "
               "_other_itid) AS wakeup_from, "
               "'itid' AS ref_type, 0.0 AS value FROM raw WHERE _other_itid IS NOT NULL"},
              {"irq", "Interrupts. cat is irq, softirq or ipi; callid is the CPU; flag is 1 on an irq that ended.",
               "SELECT id, ts, dur, callid, cat, name, 0 AS depth, NULL AS cookie, NULL AS parent_id, argsetid, "
               "iif(cat = 'irq' AND dur IS NOT NULL, '1', NULL) AS flag FROM _irq"},
          },
      .fleet_rows = {&StayRows(), &StateRows()}};
}

}  // namespace fleetprof::ftrace
