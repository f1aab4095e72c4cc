#include "ingest/agent/proc/process_table.h"

#include <unistd.h>

#include <cmath>
#include <ctime>

#include "ingest/agent/proc/cpu_times.h"

namespace fleetprof::agent {
namespace {

// Some things change without a sign in stat: oom_score_adj, the group, a little I/O.
constexpr uint64_t kScansBetweenFullReads = 30;
// And stat changes without the process running, as when its pages are reclaimed.
constexpr uint64_t kScansBetweenStatReads = 5;

// A quarter of the usual limit on descriptors.
constexpr size_t kMaxWithOpenFiles = 64;

using MemoryEntry = hiprofiler::MemoryData::Process;
constexpr std::array<std::pair<std::string_view, void (MemoryEntry::*)(uint64_t)>, 8> kStatusLines = {{
    {"VmSize", &MemoryEntry::set_vm_size_kb},
    {"VmRSS", &MemoryEntry::set_vm_rss_kb},
    {"RssAnon", &MemoryEntry::set_rss_anon_kb},
    {"RssFile", &MemoryEntry::set_rss_file_kb},
    {"RssShmem", &MemoryEntry::set_rss_shmem_kb},
    {"VmSwap", &MemoryEntry::set_vm_swap_kb},
    {"VmLck", &MemoryEntry::set_vm_locked_kb},
    {"VmHWM", &MemoryEntry::set_vm_hwm_kb},
}};

// Far cheaper than any file. -1 if the process has gone.
Nanos ReadCpuClock(int32_t pid) {
  // What clock_getcpuclockid() gives, without its extra system call.
  const auto clock = static_cast<clockid_t>(~static_cast<uint32_t>(pid) << 3 | 2);
  timespec time{};
  return clock_gettime(clock, &time) == 0 ? FromTimespec(time.tv_sec, time.tv_nsec) : -1;
}

// Whether that /proc numbers processes as we do, which it shows by giving us one pid alone.
bool HasOurPids(const std::string& root) {
  bool is_ours = false;
  ForEachKey(ReadText(root + "/proc/self/status").value_or(""), ':', [&](std::string_view key, std::string_view pids) {
    is_ours |= key == "NSpid" && ParseInt(pids) == getpid();
  });
  return is_ours;
}

}  // namespace

ProcessTable::ProcessTable(std::string root, ProcessFilter filter, bool read_pss)
    : root_(std::move(root)),
      filter_(std::move(filter)),
      read_pss_(read_pss),
      has_our_pids_(HasOurPids(root_)),
      identifier_(root_) {}

absl::Status ProcessTable::Scan() {
  const Nanos ts = BootNow();
  FP_ASSIGN_OR_RETURN(const CpuTimes times, CpuTimes::Read(root_, reader_));
  const std::optional<std::vector<int32_t>> pids = ListPids(root_);
  if (!pids) return ErrnoError("list", root_ + "/proc");
  const int64_t machine_ticks = scan_ == 0 ? 0 : WrappingSub(times.total(), machine_ticks_);
  machine_ticks_ = times.total();
  ++scan_;
  unreadable_ = 0;
  with_open_files_ = std::ranges::count_if(entries_, [](const auto& each) { return !each.second.open_files.empty(); });
  for (const int32_t pid : *pids) {
    if (filter_.Refuses(pid)) continue;
    Entry& entry = entries_[pid];
    const bool is_alive = Update(pid, machine_ticks, entry);
    if (is_alive) entry.scan = scan_;
    unreadable_ += entry.was_denied ? 1 : 0;
  }
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.scan != scan_; });
  previous_scan_ts_ = ts;
  return absl::OkStatus();
}

std::optional<std::string_view> ProcessTable::ReadOwn(File file, Entry& entry) {
  constexpr auto kNames = std::to_array<std::string_view>({"stat", "status", "io", "oom_score_adj", "smaps_rollup"});
  path_.resize(path_.rfind('/') + 1);
  path_ += kNames[file];
  const std::optional<std::string_view> text =
      file < entry.open_files.size() ? reader_.ReadAgain(path_, entry.open_files[file]) : reader_.ReadPiece(path_);
  entry.was_denied |= !text && WasDenied();
  return text;
}

bool ProcessTable::Update(int32_t pid, int64_t machine_ticks, Entry& entry) {
  const Nanos cpu_clock = has_our_pids_ ? ReadCpuClock(pid) : -1;
  const bool has_run = std::exchange(entry.cpu_clock, cpu_clock) != cpu_clock || cpu_clock == -1;
  if (has_run && cpu_clock != -1 && entry.scan != 0 && entry.open_files.empty() &&
      with_open_files_ < kMaxWithOpenFiles) {
    entry.open_files.resize(kRollup);
    ++with_open_files_;
  }
  if (has_run) entry.last_run = scan_;
  if (scan_ - entry.last_run > kScansBetweenStatReads) entry.open_files.clear();
  if (!has_run && (scan_ + pid) % kScansBetweenStatReads != 0) {
    entry.usage.mutable_cpu()->set_cpu_usage(0);
    return true;
  }
  path_.assign(root_).append("/proc/").append(std::to_string(pid)).append("/");
  const std::optional<ProcessStat> stat = ProcessStat::Parse(ReadOwn(kStat, entry).value_or(""));
  if (!stat || stat->has_exited) return false;
  const Nanos started = WrappingMul(stat->start_ticks, TickLength());
  const bool is_new = entry.scan == 0 || static_cast<Nanos>(entry.identity.start_ns()) != started;
  if (is_new) entry = {.cpu_clock = cpu_clock, .last_run = scan_};
  const bool is_due = (scan_ + pid) % kScansBetweenFullReads == 0;
  // It cannot change its program or user in its sleep, and is seldom moved to another group then.
  const bool may_differ =
      scan_ - entry.last_run <= kScansBetweenFullReads || (scan_ + pid) % (10 * kScansBetweenFullReads) == 0;
  const bool renamed = identifier_.Update(pid, *stat, is_due && may_differ && entry.is_chosen, entry.identity);
  const bool was_chosen = entry.is_chosen;
  if (renamed) {
    entry.identity_changed = true;
    entry.is_chosen = filter_.Accepts(pid, entry.identity.name());
  }
  const int64_t ticks = WrappingSub(stat->cpu_ticks, std::exchange(entry.cpu_ticks, stat->cpu_ticks));
  if (!entry.is_chosen) return true;

  // All the time of a process that was born since the last scan belongs to this interval.
  const bool is_known = machine_ticks > 0 && ticks >= 0 && (!is_new || started >= previous_scan_ts_ - TickLength());
  hiprofiler::ProcessData::Cpu& cpu = *entry.usage.mutable_cpu();
  cpu.set_cpu_usage(is_known ? std::min(100.0 * static_cast<double>(ticks) / static_cast<double>(machine_ticks), 100.0)
                             : std::nan(""));
  cpu.set_cpu_time_ms(WrappingMul(stat->cpu_ticks, TickLength() / kMillisecond));
  cpu.set_thread_sum(stat->threads);
  entry.usage.set_ppid(stat->parent);
  const bool was_active = std::exchange(entry.activity, stat->activity) != stat->activity;
  return (was_chosen && !renamed && !was_active && !is_due) || ReadDetails(*stat, entry);
}

bool ProcessTable::ReadDetails(const ProcessStat& stat, Entry& entry) {
  entry.usage.set_pid(entry.identity.pid());
  entry.usage.set_name(entry.identity.name());
  if (stat.is_kernel_thread) return true;
  entry.was_denied = false;
  if (!ReadStatus(entry)) return false;
  entry.usage.clear_disk();
  ForEachKey(ReadOwn(kIo, entry).value_or(""), ':', [&](std::string_view key, std::string_view rest) {
    if (key == "read_bytes") entry.usage.mutable_disk()->set_rbytes(ParseInt(rest).value_or(0));
    if (key == "write_bytes") entry.usage.mutable_disk()->set_wbytes(ParseInt(rest).value_or(0));
  });
  if (!read_pss_) return true;
  entry.usage.clear_pss();
  ForEachKey(ReadOwn(kRollup, entry).value_or(""), ':', [&](std::string_view key, std::string_view rest) {
    // hiprofiler's field ends at 2 TiB.
    if (const int64_t kb = TakeNumber(rest).value_or(-1); key == "Pss" && kb >= 0 && kb <= INT32_MAX)
      entry.usage.mutable_pss()->set_kb(static_cast<int32_t>(kb));
  });
  return true;
}

bool ProcessTable::ReadStatus(Entry& entry) {
  MemoryEntry& memory = entry.memory;
  memory.Clear();
  const std::optional<std::string_view> status = ReadOwn(kStatus, entry);
  if (!status) {
    entry.usage.set_uid(-1);
    return entry.was_denied;
  }
  ForEachKey(*status, ':', [&](std::string_view key, std::string_view rest) {
    if (key == "Uid") entry.usage.set_uid(static_cast<int32_t>(TakeNumber(rest).value_or(-1)));
    for (const auto& [name, set] : kStatusLines) {
      if (name == key) (memory.*set)(TakeNumber(rest).value_or(0));
    }
  });
  if (memory.vm_size_kb() == 0) return true;  // It is exiting, and has given its memory back.
  memory.set_pid(entry.identity.pid());
  memory.set_name(entry.identity.name());
  memory.set_oom_score_adj(ParseInt(Trim(ReadOwn(kOomScore, entry).value_or(""))).value_or(0));
  return true;
}

}  // namespace fleetprof::agent
