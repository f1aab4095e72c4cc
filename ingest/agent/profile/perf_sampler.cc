#include "ingest/agent/profile/perf_sampler.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// Since Linux 6.0; older headers lack its name.
constexpr uint64_t kReadLostCount = 1U << 4;
// Starting a program takes 1 to 2 KiB.
constexpr size_t kNoteBufferBytes = size_t{128} << 10;
constexpr int kMostHalvings = 6;

std::string OnlineCpus() { return ReadText("/sys/devices/system/cpu/online").value_or(""); }

void AddProcessesOfCgroup(const std::string& directory, std::vector<int32_t>& pids) {
  const std::optional<std::string> listed = ReadText(directory + "/cgroup.procs");
  if (!listed) return;
  for (std::string_view rest = *listed; !rest.empty();)
    pids.push_back(static_cast<int32_t>(TakeNumber(rest).value_or(0)));
  for (const std::string& name : ListDirectory(directory))
    AddProcessesOfCgroup(fmt::format("{}/{}", directory, name), pids);
}

bool IsRefusal(int error) { return error == EACCES || error == EPERM; }

}  // namespace

absl::StatusOr<std::unique_ptr<PerfSampler>> PerfSampler::Open(const Options& options) {
  std::unique_ptr<PerfSampler> sampler(new PerfSampler(options));
  FP_RETURN_IF_ERROR(sampler->Start());
  return sampler;
}

absl::Status PerfSampler::Start() {
  online_cpus_ = OnlineCpus();
  wakeups_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!wakeups_) return ExplainRefusal(errno);
  Descriptor cgroup;
  if (!options_.cgroup.empty()) {
    cgroup = Descriptor(open(options_.cgroup.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
    struct stat status{};
    if (!cgroup || fstat(cgroup.get(), &status) != 0) {
      return Error(Code::kUnavailable, "cannot open the cgroup {}: {}", options_.cgroup,
                   std::generic_category().message(errno));
    }
    cgroup_inode_ = status.st_ino;
  }
  // A thread's own clock starts anew in each child, so children that live less than a period would never show. Chosen
  // processes are therefore picked from the whole machine's samples, where that is allowed.
  int error = OpenTargets({cgroup.get()}, /*are_threads=*/false);
  if (!options_.pids.empty()) {
    family_.emplace(options_.pids).Scan();
    family_scanned_ = BootNow();
    if (IsRefusal(error)) error = OpenTargets(ThreadsOfFamily(), /*are_threads=*/true);
    if (family_->members().empty()) return absl::UnavailableError("none of its pids is a running process");
  }
  return error == 0 ? absl::OkStatus() : ExplainRefusal(error);
}

std::vector<int> PerfSampler::ThreadsOfFamily() const {
  std::vector<int> threads;
  for (const int32_t pid : family_->members()) {
    std::ranges::copy(ListNumbers(fmt::format("/proc/{}/task", pid)).value_or(std::vector<int32_t>()),
                      std::back_inserter(threads));
  }
  return threads;
}

int PerfSampler::OpenTargets(const std::vector<int>& targets, bool are_threads) {
  int error = ENOMEM;
  for (halvings_ = 0; error == ENOMEM && halvings_ <= kMostHalvings; ++halvings_)
    error = OpenOnAllCpus(targets, are_threads);
  return error;
}

int PerfSampler::OpenOnAllCpus(const std::vector<int>& targets, bool are_threads) {
  channels_.clear();
  has_kernel_stacks_ = true;
  const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  int error = ESRCH;
  for (const int target : targets) {
    for (int cpu = 0; cpu < cpus; ++cpu) {
      error = OpenEvents(target, cpu, are_threads);
      // Besides an offline CPU and a thread that has gone, a descendant may be another user's.
      const bool is_descendant = are_threads && std::ranges::count(options_.pids, target) == 0;
      if (error != 0 && error != ENODEV && error != ESRCH && !(is_descendant && IsRefusal(error))) return error;
    }
  }
  return channels_.empty() ? error : 0;
}

int PerfSampler::OpenEvents(int target, int cpu, bool is_thread) {
  // The first event finds out what the kernel can and may do.
  const bool is_first = channels_.empty();
  int error = OpenEvent(target, cpu, is_thread, Content::kNotes);
  if (error == EINVAL && is_first && std::exchange(can_ask_for_lost_, false))
    error = OpenEvent(target, cpu, is_thread, Content::kNotes);
  if (IsRefusal(error) && is_first && std::exchange(has_kernel_stacks_, false))
    error = OpenEvent(target, cpu, is_thread, Content::kNotes);
  return error != 0 ? error : OpenEvent(target, cpu, is_thread, Content::kSamples);
}

int PerfSampler::OpenEvent(int target, int cpu, bool is_thread, Content content) {
  const bool is_notes = content == Content::kNotes;
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof(attributes)};
  attributes.config = is_notes ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = options_.period;
  attributes.sample_type = PerfRing::kSampleType | (is_notes ? 0 : PerfRing::kUserState);
  const size_t buffer_bytes = (is_notes ? kNoteBufferBytes : options_.buffer_bytes) >> halvings_;
  if (!is_notes) {
    attributes.sample_regs_user = UserState::kPerfMask;
    attributes.sample_stack_user = std::min(UserState::kMaxStackBytes, buffer_bytes / 4 / 8 * 8);
    // Python's frames are not on the stack, and must be read before they change.
    attributes.wakeup_events = 1;
  }
  attributes.read_format = can_ask_for_lost_ ? kReadLostCount : 0;
  attributes.inherit = is_thread ? 1 : 0;
  attributes.exclude_kernel = attributes.exclude_callchain_kernel = has_kernel_stacks_ ? 0 : 1;
  attributes.exclude_idle = attributes.exclude_hv = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = is_notes ? 1 : 0;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_BOOTTIME;
  const uint64_t flags = PERF_FLAG_FD_CLOEXEC | (!is_thread && target >= 0 ? PERF_FLAG_PID_CGROUP : 0);
  Descriptor event(static_cast<int>(syscall(SYS_perf_event_open, &attributes, target, cpu, -1, flags)));
  if (!event) return errno;
  const std::pair key(cpu, content);
  if (const auto known = channels_.find(key); known != channels_.end()) {
    if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, known->second.events[0].get()) != 0) return errno;
  } else if (auto ring = PerfRing::Map(event.get(), buffer_bytes)) {
    // By edge, since the event of a thread that has ended stays readable.
    epoll_event wanted{.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, event.get(), &wanted) != 0) return errno;
    channels_[key].ring = std::move(ring);
  } else {
    return errno == EPERM ? ENOMEM : errno;
  }
  channels_[key].events.push_back(std::move(event));
  return 0;
}

absl::Status PerfSampler::ExplainRefusal(int error) const {
  const std::string cause = std::generic_category().message(error);
  const std::optional<int64_t> paranoid = ReadNumber("/proc/sys/kernel/perf_event_paranoid");
  const int64_t needed = family_ ? 2 : 0;
  if (!paranoid) return absl::NotFoundError("the kernel has no perf events; it needs CONFIG_PERF_EVENTS");
  // Debian's and Ubuntu's kernels have these levels, at which CAP_PERFMON is too little.
  if (error == EACCES && *paranoid > 2) {
    return Error(Code::kNotFound,
                 "the kernel refuses perf events, as kernel.perf_event_paranoid is {}; run as root, or set it to 2{}",
                 *paranoid, family_ ? "" : " and run with CAP_PERFMON");
  }
  if (error == EACCES && *paranoid > needed) {
    return Error(Code::kNotFound,
                 "the kernel refuses perf events, as kernel.perf_event_paranoid is {}; run as root or with "
                 "CAP_PERFMON, or set it to {}{}",
                 *paranoid, needed, family_ ? "" : ", or give your own processes as profile.pids");
  }
  if (error == EACCES && family_)
    return absl::NotFoundError("the kernel refuses perf events on others' processes; run as root or with CAP_PERFMON");
  if (IsRefusal(error) || error == ENOSYS) {
    return Error(Code::kNotFound,
                 "perf_event_open is blocked ({}); allow it in the seccomp or security policy, and add CAP_PERFMON",
                 cause);
  }
  if (!options_.cgroup.empty() && (error == EBADF || error == ENOENT))
    return Error(Code::kInvalidArgument, "{} is no cgroup of version 2, or of version 1's perf_event", options_.cgroup);
  if (error == ENOMEM)
    return absl::ResourceExhaustedError("no memory for perf buffers; raise kernel.perf_event_mlock_kb or ulimit -l");
  if (error == EMFILE)
    return absl::ResourceExhaustedError("it needs two descriptors for each thread on each CPU; raise ulimit -n");
  return Error(Code::kUnavailable, "cannot open a perf event: {}", cause);
}

void PerfSampler::Await(Nanos timeout) const {
  std::array<epoll_event, 64> ready{};
  epoll_wait(wakeups_.get(), ready.data(), ready.size(), static_cast<int>((timeout + kMillisecond - 1) / kMillisecond));
}

std::vector<int32_t> PerfSampler::ListProcesses() const {
  if (family_) return {family_->members().begin(), family_->members().end()};
  if (options_.cgroup.empty()) return ListNumbers("/proc").value_or(std::vector<int32_t>());
  std::vector<int32_t> pids;
  AddProcessesOfCgroup(options_.cgroup, pids);
  return pids;
}

PerfSampler::Drained PerfSampler::Drain() {
  // One limit for all rings, or a sample could come a call before the mapping that it needs.
  const Nanos now = BootNow();
  Drained drained;
  for (auto& [key, channel] : channels_) {
    channel.ring->Drain(now, drained.records);
    (key.second == Content::kNotes ? drained.lost_notes : drained.lost_samples) += TakeLost(channel);
  }
  std::ranges::stable_sort(drained.records, {}, &PerfRecord::ts);
  if (!family_) return drained;
  std::vector<PerfRecord> all = std::exchange(drained.records, {});
  for (PerfRecord& record : all) {
    if (family_->Admit(record)) drained.records.push_back(std::move(record));
  }
  if (drained.lost_notes != 0 || now - family_scanned_ >= kMinute) {
    family_->Scan();
    family_scanned_ = now;
  }
  return drained;
}

uint64_t PerfSampler::TakeLost(Channel& channel) const {
  uint64_t asked = 0;
  for (size_t i = 0; can_ask_for_lost_ && channel.ring->was_full() && i < channel.events.size(); ++i) {
    std::array<uint64_t, 2> value_and_lost{};
    if (read(channel.events[i].get(), value_and_lost.data(), sizeof(value_and_lost)) > 0) asked += value_and_lost[1];
  }
  const uint64_t total = std::max({channel.lost, asked, channel.ring->reported_lost()});
  return total - std::exchange(channel.lost, total);
}

bool PerfSampler::is_outdated() const {
  // A cgroup that is gone is no failure, whose pause would delay the sampling of its successor.
  struct stat status{};
  if (!options_.cgroup.empty() && stat(options_.cgroup.c_str(), &status) != 0) return false;
  return status.st_ino != cgroup_inode_ || OnlineCpus() != online_cpus_;
}

}  // namespace fleetprof::agent
