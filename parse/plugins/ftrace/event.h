// Binary and text traces are both decoded into these events, and share everything after that.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof::ftrace {

// The events that have tables. Their arguments are in the order of kKinds below.
enum class Kind : uint8_t {
  kSwitch,
  kWakeup,
  kWakeupNew,
  kWaking,
  kBlockedReason,
  kExit,
  kFree,
  kRename,
  kNewTask,
  kMarker,
  kCpuIdle,
  kCpuFrequency,
  kCpuFrequencyLimits,
  kClockSetRate,
  kClockEnable,
  kClockDisable,
  kClkSetRate,
  kClkEnable,
  kClkDisable,
  kGpuMemTotal,
  kIrqEntry,
  kIrqExit,
  kSoftirqEntry,
  kSoftirqExit,
  kIpiEntry,
  kIpiExit,
  kFenceInit,
  kFenceDestroy,
  kFenceEnable,
  kFenceSignaled,
  kBinderTransaction,
  kBinderReceived,
  kBinderBuffer,
  kBinderLock,
  kBinderLocked,
  kBinderUnlock,
  kWorkStart,
  kWorkEnd,
  // Any other; `body` is all there is.
  kOther,
};

struct KindInfo {
  uint32_t number;
  // In text traces, and unless `stat` is given in that table too.
  std::string_view name;
  // For fields 1, 2 and so on of the binary event: 'n' for the next number, 't' for the next text, '-' for neither.
  std::string_view fields;
  // The keys of those fields in a text trace. '|' separates other spellings, and '*' is the first bare word.
  std::string_view keys;
  std::string_view stat;
};

inline constexpr std::array<KindInfo, static_cast<size_t>(Kind::kOther)> kKinds = {{
    {2417, "sched_switch", "tn-ntnn", "prev_comm prev_pid - prev_state next_comm next_pid next_prio"},
    {2420, "sched_wakeup", "-n--n", "- pid - - target_cpu"},
    {2421, "sched_wakeup_new", "-n--n", "- pid - - target_cpu"},
    {2422, "sched_waking", "-n--n", "- pid - - target_cpu"},
    {4002, "sched_blocked_reason", "nnnt", "pid - iowait|io_wait caller"},
    {2406, "sched_process_exit", "tn", "comm pid"},
    {2408, "sched_process_free", "tn", "comm pid"},
    {2701, "task_rename", "n-t", "pid - newcomm"},
    {2700, "task_newtask", "nt", "pid comm"},
    {1109, "print", "-t", ""},
    {2005, "cpu_idle", "nn", "state cpu_id"},
    {2003, "cpu_frequency", "nn", "state cpu_id"},
    {2004, "cpu_frequency_limits", "nnn", "min|min_freq max|max_freq cpu_id"},
    {2002, "clock_set_rate", "tnn", "* state cpu_id"},
    {2001, "clock_enable", "tnn", "* state cpu_id"},
    {2000, "clock_disable", "tnn", "* state cpu_id"},
    {410, "clk_set_rate", "tn", "* *"},
    {402, "clk_enable", "t", "*"},
    {400, "clk_disable", "t", "*"},
    {4003, "gpu_mem_total", "nnn", "gpu_id pid size"},
    {1500, "irq_handler_entry", "nt", "irq name"},
    {1501, "irq_handler_exit", "nn", "irq ret"},
    {1502, "softirq_entry", "n", "vec"},
    {1503, "softirq_exit", "n", "vec"},
    {1400, "ipi_entry", "t", ""},
    {1401, "ipi_exit", "t", ""},
    {703, "dma_fence_init", "ttnn", "driver timeline context seqno"},
    {700, "dma_fence_destroy", "ttnn", "driver timeline context seqno"},
    {702, "dma_fence_enable_signal", "ttnn", "driver timeline context seqno"},
    {704, "dma_fence_signaled", "ttnn", "driver timeline context seqno"},
    {113, "binder_transaction", "nnnnnnn", "transaction dest_node dest_proc dest_thread reply code flags"},
    {119, "binder_transaction_received", "n", "transaction"},
    {114, "binder_transaction_alloc_buf", "-nn", "- data_size offsets_size"},
    {109, "binder_lock", "", "", "binder_transaction_lock"},
    {110, "binder_locked", "", "", "binder_transaction_locked"},
    {122, "binder_unlock", "", "", "binder_transaction_unlock"},
    {3102, "workqueue_execute_start", "-n", ""},
    {3101, "workqueue_execute_end", "", ""},
}};

inline const KindInfo& InfoOf(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

// Absent ones are 0 or empty.
struct Arguments {
  std::array<int64_t, 7> numbers{};
  std::array<std::string_view, 2> texts;

  int32_t id(size_t index) const { return static_cast<int32_t>(numbers[index]); }
};

// Points into its segment.
struct Event {
  Nanos ts = 0;
  uint32_t cpu = 0;
  int32_t tid = 0;
  // 0 if unknown.
  int32_t tgid = 0;
  // Its field in FtraceEvent; 0 in a text trace.
  uint32_t number = 0;
  // The emitting thread's name, if known.
  std::string_view comm;
  // The event's message, or in a text trace the line from the event's name on.
  std::string_view body;
  Kind kind = Kind::kOther;

  // Whole Arguments would double the size of the reorder window. Most fit in these; the others are read from the body
  // when their turn comes.
  bool has_short_arguments = false;
  // Offset in the body, and size.
  std::array<std::array<uint8_t, 2>, 2> short_texts{};
  std::array<uint32_t, 4> short_numbers{};

  Arguments ShortArguments() const {
    const auto text = [&](size_t i) { return std::string_view(body.data() + short_texts[i][0], short_texts[i][1]); };
    return {{short_numbers[0], short_numbers[1], short_numbers[2], short_numbers[3]}, {text(0), text(1)}};
  }
  // Its bytes and those of the next, which follow. They are read once, so they need not stay in the cache.
  void Prefetch() const {
    const auto end = reinterpret_cast<uintptr_t>(body.data() + body.size());
    for (const uintptr_t address : {end, end + 64})
      __builtin_prefetch(reinterpret_cast<const char*>(address), 0, 0);  // NOLINT(performance-no-int-to-ptr)
  }
};

struct Message : Decoded {
  struct CpuBatch {
    uint32_t cpu = 0;
    bool kernel_missed_events = false;
    size_t bytes = 0;
    // In order of time.
    std::vector<Event> events;
  };
  struct CpuLosses {
    uint32_t cpu = 0;
    bool at_start = false;
    // Since the buffer was made.
    uint64_t events = 0;
  };

  std::vector<CpuBatch> batches;
  std::vector<CpuLosses> cpu_losses;
  std::optional<Clock> event_clock;
  std::optional<ClockTracker::Snapshot> snapshot;
  std::vector<NamedNumber> symbols;
  std::vector<NamedNumber> thread_names;
  // Of a text trace.
  uint64_t lost_events = 0;
  bool ends_recording = false;
  std::vector<std::string_view> unreadable_lines;

  bool is_text() const { return envelope.plugin == kTextTracePlugin; }
  void Read() { is_text() ? ReadText() : ReadBinary(); }
  void ReadBinary();
  void ReadText();
};

// For an event that has a kind. The decode step has made sure that they can be read.
Arguments ReadBinaryArguments(const Event& event);
// Nothing if the line lacks one.
std::optional<Arguments> ReadTextArguments(const Event& event);

}  // namespace fleetprof::ftrace
