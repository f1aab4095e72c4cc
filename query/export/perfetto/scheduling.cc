#include "query/export/perfetto/scheduling.h"

#include "base/text.h"

namespace fleetprof {
namespace {

// In the order in which those of one time are written.
enum SchedulingRow : uint8_t { kWakeupRow, kStayRow, kBlockedRow, kFrequencyRow, kIdleRow };

// The bits of prev_state since Linux 4.14, for SmartPerf's letters.
int64_t TaskStateOf(std::string_view letters) {
  constexpr std::string_view kByBit = "SDTtXZPI";
  if (letters == "R+") return 256;
  const size_t bit = letters.empty() ? std::string_view::npos : kByBit.find(letters[0]);
  return bit == std::string_view::npos ? 0 : int64_t{1} << bit;
}

}  // namespace

absl::Status PerfettoScheduling::AddSession() {
  // Who left a CPU at its first switch has a state, but no stay.
  FP_RETURN_IF_ERROR(packets_.Each(
      "SELECT f.cpu, s.tid, t.name, s.state FROM thread_state s CROSS JOIN (SELECT cpu, min(ts) AS ts FROM sched_slice "
      "GROUP BY cpu) f ON f.ts = s.ts CROSS JOIN thread t ON t.id = s.itid WHERE s.state != 'Running' "
      "AND (s.itid, s.ts) NOT IN (SELECT itid, ts FROM raw WHERE name GLOB 'sched_wakeup*')",
      [&](const SqlRow& row) {
        running_.try_emplace(
            row.Int(0), Stay{ValidUtf8(row.Text(2)), static_cast<int32_t>(row.Int(1)), 0, TaskStateOf(row.Text(3))});
      }));
  const std::string sql = fmt::format(
      // Only the wakeups that made a thread runnable; Perfetto has rules of its own for the others.
      "SELECT ts, {} AS kind, cpu, t.tid, t.name, (SELECT tid FROM thread WHERE id = r._other_itid), NULL, NULL "
      "FROM raw r CROSS JOIN thread t ON t.id = r.itid WHERE r.name GLOB 'sched_wakeup*' "
      "AND (r.itid, ts) IN (SELECT itid, ts FROM thread_state WHERE state = 'R') "
      "UNION ALL SELECT ts, {}, cpu, tid, name, priority, end_state, dur FROM sched_slice s CROSS JOIN thread t ON "
      "t.id = s.itid "
      "UNION ALL SELECT ts, {}, NULL, tid, NULL, state GLOB '*-IO', NULL, NULL FROM thread_state WHERE state GLOB "
      "'*IO' "
      "UNION ALL SELECT ts, iif(name = 'cpu_idle', {}, {}), cpu, NULL, NULL, value, NULL, NULL FROM cpu_measure_filter "
      "f "
      "CROSS JOIN track_sample ON track_id = f.id WHERE name IN ('cpu_idle', 'cpu_frequency') ORDER BY 1, 2",
      int{kWakeupRow}, int{kStayRow}, int{kBlockedRow}, int{kIdleRow}, int{kFrequencyRow});
  FP_RETURN_IF_ERROR(packets_.Each(sql, [&](const SqlRow& row) {
    const Nanos time = packets_.TimeOf(row.Int(0));
    if (row.Int(1) == kStayRow) return AddStay(row, time);
    if (row.Int(1) == kWakeupRow) return AddWakeup(row, time);
    perfetto::KernelEvent event;
    if (row.Int(1) == kBlockedRow) {
      event.mutable_sched_blocked_reason()->set_tid(row.Int(3));
      event.mutable_sched_blocked_reason()->set_waits_for_io(row.Int(5));
      return Emit(last_cpu_[row.Int(3)], time, 0, event);
    }
    perfetto::KernelEvent::CpuState& state =
        row.Int(1) == kIdleRow ? *event.mutable_cpu_idle() : *event.mutable_cpu_frequency();
    state.set_cpu(row.Int(2));
    // We count idle states from 1, so that busy is 0.
    state.set_state(row.Int(1) == kIdleRow ? row.Int(5) - 1 : row.Int(5));
    Emit(row.Int(2), time, 0, event);
  }));
  // Where the range has cut the trace.
  for (const auto& [cpu, stay] : running_) {
    if (stay.end) EmitSwitch(cpu, *stay.end, {});
  }
  return absl::OkStatus();
}

void PerfettoScheduling::Emit(int64_t cpu, Nanos time, int32_t tid, perfetto::KernelEvent& event) {
  event.set_time(time);
  event.set_tid(tid);
  perfetto::KernelEvents& bundle = *packets_.Add().mutable_kernel_events();
  bundle.set_cpu(cpu);
  event.SerializeToString(bundle.add_events());
}

void PerfettoScheduling::EmitSwitch(int64_t cpu, Nanos time, Stay next) {
  Stay& stay = running_[cpu];
  perfetto::KernelEvent event;
  perfetto::KernelEvent::Switch& change = *event.mutable_sched_switch();
  change.set_prev_name(stay.name);
  change.set_prev_tid(stay.tid);
  change.set_prev_priority(stay.priority);
  change.set_prev_state(stay.end_state);
  change.set_next_name(next.name);
  change.set_next_tid(next.tid);
  change.set_next_priority(next.priority);
  Emit(cpu, time, stay.tid, event);
  last_cpu_[stay.tid] = cpu;
  if (auto wakeup = early_wakeups_.extract(stay.tid)) Emit(cpu, time, wakeup.mapped().tid(), wakeup.mapped());
  last_cpu_[next.tid] = cpu;
  stay = std::move(next);
}

void PerfettoScheduling::AddStay(const SqlRow& row, Nanos time) {
  const int64_t cpu = row.Int(2);
  // Nothing is known of the time between two recordings, so nobody runs in it.
  if (const Stay& last = running_[cpu]; last.tid != 0 && last.since && !last.end) EmitSwitch(cpu, *last.since, {});
  EmitSwitch(
      cpu, time,
      {ValidUtf8(row.Text(4)), static_cast<int32_t>(row.Int(3)), static_cast<int32_t>(row.Int(5)),
       TaskStateOf(row.Text(6)), time, row.IsNull(7) ? std::nullopt : std::optional(SaturatingAdd(time, row.Int(7)))});
}

// Perfetto follows sched_waking alone.
void PerfettoScheduling::AddWakeup(const SqlRow& row, Nanos time) {
  const auto tid = static_cast<int32_t>(row.Int(3));
  perfetto::KernelEvent event;
  event.set_tid(row.Int(5));
  event.mutable_sched_waking()->set_name(ValidUtf8(row.Text(4)));
  event.mutable_sched_waking()->set_tid(tid);
  event.mutable_sched_waking()->set_target_cpu(row.Int(2));
  const auto stay = last_cpu_.contains(tid) ? running_.find(last_cpu_[tid]) : running_.end();
  if (stay != running_.end() && stay->second.tid == tid && stay->second.end == time) {
    early_wakeups_[tid] = std::move(event);
  } else {
    Emit(row.Int(2), time, event.tid(), event);
  }
}

}  // namespace fleetprof
