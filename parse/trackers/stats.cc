#include "parse/trackers/stats.h"

namespace fleetprof {
namespace {

const Table& CountsTable() {
  static const Table table(
      "__stat", "The counters of `stat` that were touched.",
      {Column::Symbol("event_name", "").Joined(OnJoin::kKey), Column::Int("type", "A StatType.").Joined(OnJoin::kKey),
       Column::Int("count", "").Joined(OnJoin::kSum)});
  return table;
}

// SmartPerf lists every one of these, counted or not, and its queries rely on that.
constexpr std::string_view kEventNames = R"([
  "binder_transaction", "binder_transaction_received", "binder_transaction_alloc_buf", "binder_transaction_lock",
  "binder_transaction_locked", "binder_transaction_unlock", "sched_switch", "sched_blocked_reason", "task_rename",
  "task_newtask", "tracing_mark_write", "print", "sched_wakeup", "sched_waking", "cpu_idle", "cpu_frequency",
  "cpu_frequency_limits", "suspend_resume", "workqueue_execute_start", "workqueue_execute_end", "clock_set_rate",
  "clock_enable", "clock_disable", "clk_set_rate", "clk_enable", "clk_disable", "sys_enter", "sys_exit",
  "regulator_set_voltage", "regulator_set_voltage_complete", "regulator_disable", "regulator_disable_complete",
  "ipi_entry", "ipi_exit", "irq_handler_entry", "irq_handler_exit", "softirq_raise", "softirq_entry",
  "softirq_exit", "oom_score_adj_update", "sched_wakeup_new", "sched_process_exit", "sched_process_free",
  "trace_event_clock_sync", "signal_generate", "signal_deliver", "trace_block_bio_backmerge",
  "trace_block_bio_bounce", "trace_block_bio_complete", "trace_block_bio_frontmerge", "trace_bblock_bio_queue",
  "trace_block_bio_remap", "trace_block_dirty_buffer", "trace_block_getrq", "trace_block_plug",
  "trace_block_rq_complete", "trace_block_rq_insert", "trace_block_rq_remap", "trace_block_rq_issue", "trace_ffrt",
  "memory", "hilog", "hidump_fps", "native_hook_malloc", "native_hook_free", "native_hook_mmap",
  "native_hook_munmap", "native_hook_record_statistics", "native_hook_memtag", "sys_memory", "sys_virtual_memory",
  "trace_diskio", "trace_process", "trace_cpu_usage", "trace_network", "trace_js_memory", "trace_perf",
  "trace_ebpf", "trace_ebpf_file_system", "trace_ebpf_paged_memory", "trace_ebpf_bio_latency", "trace_hisys_event",
  "trace_smaps", "trace_vsync", "trace_on_do_composition", "trace_frame_queue", "trace_ash_mem", "trace_dma_mem",
  "trace_gpu_process_mem", "trace_gpu_window_mem", "trace_window_manager_service", "dma_fence_init",
  "dma_fence_destroy", "dma_fence_enable_signal", "dma_fence_signaled", "dma_fence", "timerfd_wakeup", "other"
])";

}  // namespace

void Stats::Declare(Schema& schema) {
  schema.tables.push_back(&CountsTable());
  schema.views.push_back({"stat",
                          "How many events of each kind were received, lost, unmatched, unsupported or invalid.",
                          fmt::format(R"(
    WITH kind(type, name, severity) AS (VALUES (0, 'received', 'info'), (1, 'data_lost', 'error'),
        (2, 'not_match', 'info'), (3, 'not_supported', 'warn'), (4, 'invalid_data', 'error'))
    SELECT event.value AS event_name, kind.name AS stat_type, coalesce(counted.count, 0) AS count,
        kind.severity AS serverity, 'trace' AS source
    FROM json_each('{}') AS event CROSS JOIN kind
    LEFT JOIN __stat AS counted ON counted.event_name = event.value AND counted.type = kind.type)",
                                      kEventNames)});
}

int64_t& Stats::Counter(std::string_view event, StatType type) {
  auto found = events_.find(event);
  if (found == events_.end()) found = events_.try_emplace(std::string(event)).first;
  Entry& entry = found->second[static_cast<size_t>(type)];
  if (entry.row == kNull) entry.row = part_.table(CountsTable()).Append(part_.Intern(event), static_cast<int>(type), 0);
  return entry.count;
}

void Stats::Publish(pb::WorkerCounters& totals) {
  static const size_t count_slot = CountsTable().SlotOf("count");
  for (auto& [event, entries] : events_) {
    for (Entry& entry : entries) {
      if (entry.count != entry.published) part_.table(CountsTable()).Set(entry.row, count_slot, entry.count);
      entry.published = entry.count;
    }
  }
  Lose(losses::kNamesCut, part_.TakeCutNames());
  Lose(losses::kInvalidSamples, part_.TakeInvalidSamples());
  for (const auto& [name, count] : unpublished_losses_) {
    AddCount((*part_.info().mutable_losses())[std::string(name)], count);
    (*totals.mutable_errors_by_reason())[std::string(name)] += count;
  }
  unpublished_losses_.clear();
}

}  // namespace fleetprof
