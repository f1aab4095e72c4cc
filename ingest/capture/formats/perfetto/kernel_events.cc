#include "ingest/capture/formats/perfetto/kernel_events.h"

#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "base/wire.h"
#include "ingest/capture/section_header.h"

namespace fleetprof {
namespace {

// The fields of ftrace-plugin's payload, of a CPU's batch, of an event, and of its common fields.
enum PluginField : uint8_t {
  kBatches = 2,
  kBatchCpu = 1,
  kBatchEvents = 2,
  kBatchFollowsLoss = 3,
  kEventTime = 1,
  kEventCommon = 50,
  kCommonTid = 4
};
enum PluginKind : uint16_t { kPluginSwitch = 2417, kPluginWakeup = 2420, kPluginGpuMemory = 4003 };
constexpr uint32_t kPerfettoWakeup = 17;
// Added to Perfetto's number for an event that has no table.
constexpr uint32_t kOtherKinds = 100'000;

struct SameEvent {
  std::string_view name;
  uint32_t in_perfetto;
  uint32_t in_plugin;
  // For its fields 1, 2 and so on, their numbers in the plugin's event. Empty if they are the same.
  std::string_view fields;
};

// Perfetto takes sched_waking for the wakeup, and rarely records sched_wakeup.
constexpr auto kSameEvents = std::to_array<SameEvent>({
    {"print", 3, 1109},
    {"cpu_frequency", 11, 2003},
    {"cpu_frequency_limits", 12, 2004},
    {"cpu_idle", 13, 2005},
    {"clock_enable", 14, 2001},
    {"clock_disable", 15, 2000},
    {"clock_set_rate", 16, 2002},
    {"sched_wakeup", kPerfettoWakeup, kPluginWakeup},
    {"sched_blocked_reason", 18, 4002},
    {"sched_waking", 20, kPluginWakeup},
    {"ipi_entry", 21, 1400},
    {"ipi_exit", 22, 1401},
    {"softirq_entry", 24, 1502},
    {"softirq_exit", 25, 1503},
    {"irq_handler_entry", 36, 1500},
    {"irq_handler_exit", 37, 1501},
    {"binder_transaction", 50, 113},
    {"binder_transaction_received", 51, 119},
    {"binder_lock", 53, 109},
    {"binder_locked", 54, 110},
    {"binder_unlock", 55, 122},
    {"workqueue_execute_end", 57, 3101},
    {"workqueue_execute_start", 58, 3102},
    {"sched_wakeup_new", 114, 2421},
    {"task_newtask", 235, 2700},
    {"task_rename", 236, 2701},
    {"sched_process_exit", 238, 2406},
    {"sched_process_free", 240, 2408},
    {"clk_enable", 320, 402},
    {"clk_disable", 321, 400},
    {"clk_set_rate", 322, 410},
    {"binder_transaction_alloc_buf", 323, 114, "213"},
    {"gpu_mem_total", 340, kPluginGpuMemory},
    {"dma_fence_init", 414, 703, "3142"},
    {"dma_fence_signaled", 416, 704, "3142"},
});

// Also makes sure that the body can be read, since one bad event would cost the decoder its whole message.
std::string Renumbered(std::string_view body, std::string_view fields) {
  std::string renumbered;
  protozero::pbf_writer writer(renumbered);
  for (Wire wire(body); wire.Next();) {
    if (wire.field() > fields.size()) {
      wire.Skip();
    } else if (const int field = fields[wire.field() - 1] - '0'; wire.is_bytes()) {
      writer.add_string(field, std::string(wire.Bytes()));
    } else {
      writer.add_int64(field, wire.Int());
    }
  }
  return fields.empty() ? std::string(body) : renumbered;
}

}  // namespace

void KernelEvents::SetKernelRelease(const std::string& release) {
  std::string_view rest = release;
  const std::optional<int64_t> major = ParseInt(TakeUntil(rest, '.'));
  const std::pair version(major.value_or(INT64_MAX),
                          ParseInt(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0));
  using Version = std::pair<int64_t, int64_t>;
  old_preempted_bit_ =
      version >= Version(4, 14) ? 0 : (version >= Version(4, 8) ? 4096 : (version >= Version(4, 2) ? 2048 : 1024));
}

void KernelEvents::Keep(uint32_t cpu, Nanos time, int32_t tid, uint32_t kind, std::string_view body) {
  last_time_ = time;
  time = WrappingAdd(time, to_boot_);
  scratch_.assign(reinterpret_cast<const char*>(&cpu), sizeof(cpu));
  if (kind != 0) {
    protozero::pbf_writer event(scratch_);
    event.add_int64(kEventTime, time);
    protozero::pbf_writer(event, kEventCommon).add_int32(kCommonTid, tid);
    event.add_bytes(kind, body.data(), body.size());
  }
  events_.Add({time, 0}, scratch_);
}

void KernelEvents::AddGpuMemory(Nanos time, std::string_view body) {
  Keep(0, WrappingSub(time, to_boot_), 0, kPluginGpuMemory, Renumbered(body, ""));
}

void KernelEvents::Add(const perfetto::KernelEvents& bundle) {
  constexpr uint32_t kMaxCpus = 4096;
  if (bundle.cpu() >= kMaxCpus) throw Wire::Malformed("no machine has its CPU");
  if (bundle.has_boot_time()) to_boot_ = WrappingSub(bundle.boot_time(), bundle.own_time());
  if (bundle.follows_loss()) {
    running_.erase(bundle.cpu());
    Keep(bundle.cpu(), last_time_, 0, 0, "");
  }
  has_wakings_ |= !bundle.compact().waking_times().empty();
  AddCompact(bundle.cpu(), bundle.compact());
  for (const std::string& event : bundle.events()) AddOne(bundle.cpu(), event);
}

void KernelEvents::AddOne(uint32_t cpu, std::string_view event) {
  using Event = perfetto::KernelEvent;
  Nanos time = 0;
  int32_t tid = 0;
  uint32_t kind = 0;
  std::string_view body;
  for (Wire wire(event); wire.Next();) {
    if (wire.field() == Event::kTimeFieldNumber) {
      time = wire.Int();
    } else if (wire.field() == Event::kTidFieldNumber) {
      tid = wire.Int32();
    } else if (wire.is_bytes() && wire.field() < kOtherKinds) {
      kind = wire.field();
      body = wire.Bytes();
    } else {
      wire.Skip();
    }
  }
  has_wakings_ |= kind == Event::kSchedWakingFieldNumber;
  if (kind == Event::kSchedSwitchFieldNumber) {
    Event::Switch change;
    if (!change.ParseFromArray(body.data(), static_cast<int>(body.size())))
      throw Wire::Malformed("a switch is malformed");
    return AddSwitch(cpu, time, change);
  }
  const auto* same = std::ranges::find(kSameEvents, kind, &SameEvent::in_perfetto);
  if (same == kSameEvents.end()) return Keep(cpu, time, tid, kOtherKinds + kind, body);
  if (kind != kPerfettoWakeup || !has_wakings_) Keep(cpu, time, tid, same->in_plugin, Renumbered(body, same->fields));
}

void KernelEvents::AddSwitch(uint32_t cpu, Nanos time, perfetto::KernelEvent::Switch& change) {
  // From the bits of old kernels to today's: dead, parked and idle.
  static const std::map<int64_t, int64_t> moved = {{64, 16}, {512, 64}, {1026, 128}};
  constexpr int64_t kPreempted = 256;
  if (const int64_t state = change.prev_state(); old_preempted_bit_ != 0)
    change.set_prev_state(state == old_preempted_bit_ ? kPreempted : (moved.contains(state) ? moved.at(state) : state));
  running_[cpu] = {change.next_tid(), change.next_name().substr(0, 256)};
  Keep(cpu, time, change.prev_tid(), kPluginSwitch, change.SerializeAsString());
}

// It leaves out who was running, which the switch before says.
void KernelEvents::AddCompact(uint32_t cpu, const perfetto::KernelEvents::Compact& compact) {
  const int switches = compact.switch_times_size();
  const int wakings = compact.waking_times_size();
  if (std::min({compact.switch_prev_states_size(), compact.switch_tids_size(), compact.switch_priorities_size(),
                compact.switch_names_size()}) < switches ||
      std::min(compact.waking_tids_size(), compact.waking_cpus_size()) < wakings) {
    throw Wire::Malformed("lists that belong together differ in length");
  }
  perfetto::KernelEvent::Switch change;
  perfetto::KernelEvent::Waking waking;
  Nanos switched = 0;
  Nanos woken = 0;
  for (int i = 0, j = 0; i < switches || j < wakings;) {
    const Running& running = running_[cpu];
    if (j < wakings && (i == switches || WrappingAdd(woken, compact.waking_times(j)) <=
                                             WrappingAdd(switched, compact.switch_times(i)))) {
      woken = WrappingAdd(woken, compact.waking_times(j));
      waking.set_tid(compact.waking_tids(j));
      waking.set_target_cpu(compact.waking_cpus(j++));
      Keep(cpu, woken, running.tid, kPluginWakeup, waking.SerializeAsString());
      continue;
    }
    switched = WrappingAdd(switched, compact.switch_times(i));
    change.set_prev_name(running.name);
    change.set_prev_tid(running.tid);
    change.set_prev_state(compact.switch_prev_states(i));
    change.set_next_name(std::cmp_less(compact.switch_names(i), compact.names_size())
                             ? compact.names(compact.switch_names(i)).substr(0, 256)
                             : "");
    change.set_next_tid(compact.switch_tids(i));
    change.set_next_priority(compact.switch_priorities(i++));
    AddSwitch(cpu, switched, change);
  }
}

// All as one CPU's after another's, since the decoder merges them again; the earliest first, or it would not wait.
bool KernelEvents::Send() {
  constexpr size_t kMessageBytes = size_t{128} << 10;
  absl::flat_hash_map<uint32_t, size_t> places;
  std::vector<std::string> batches;
  bool has_more = true;
  for (size_t bytes = 0; bytes < kMessageBytes;) {
    const std::optional<EventSorter::Event> event = events_.Next();
    has_more = event.has_value();
    if (!event) break;
    const auto cpu = LoadNumber<uint32_t>(event->bytes, 0);
    const std::string_view body = event->bytes.substr(sizeof(cpu));
    const auto [place, is_new] = places.try_emplace(cpu, batches.size());
    protozero::pbf_writer batch(is_new ? batches.emplace_back() : batches[place->second]);
    if (is_new) batch.add_uint32(kBatchCpu, cpu);
    body.empty() ? batch.add_bool(kBatchFollowsLoss, true) : batch.add_bytes(kBatchEvents, body.data(), body.size());
    bytes += event->bytes.size();
  }
  std::string message;
  for (const std::string& batch : batches) protozero::pbf_writer(message).add_message(kBatches, batch);
  if (!message.empty()) out_.Add("ftrace-plugin", message);
  out_.Fail(events_.status());
  return has_more;
}

}  // namespace fleetprof
