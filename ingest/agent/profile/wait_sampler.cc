#include "ingest/agent/profile/wait_sampler.h"

#include "ingest/agent/profile/process_memory.h"

namespace fleetprof::agent {
namespace {

constexpr Nanos kShortestListLife = 250 * kMillisecond;

}  // namespace

void WaitSampler::Visit(const ListProcesses& list, const std::function<void(PerfRecord)>& take) {
  if (next_ == threads_.size()) {
    if (BootNow() - listed_at_ >= kShortestListLife) ListThreads(list);
    next_ = 0;
  }
  for (size_t visits = 0; visits < kThreadsInAVisit && next_ < threads_.size(); ++next_) {
    if (threads_[next_].is_skipped) continue;
    ++visits;
    if (std::optional<PerfRecord> sample = Sample(threads_[next_])) take(*std::move(sample));
  }
}

void WaitSampler::ListThreads(const ListProcesses& list) {
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Thread> known;
  for (const Thread& thread : std::exchange(threads_, {})) known[{thread.pid, thread.tid}] = thread;
  // One that is new began, on average, halfway since the last list.
  const Nanos now = BootNow();
  const Nanos began = listed_at_ == 0 ? now : (listed_at_ + now) / 2;
  listed_at_ = now;
  for (const int32_t pid : list()) {
    for (const int32_t tid : ListNumbers(fmt::format("/proc/{}/task", pid)).value_or(std::vector<int32_t>()))
      threads_.push_back(known.try_emplace({pid, tid}, Thread{pid, tid, began}).first->second);
  }
}

std::optional<PerfRecord> WaitSampler::Sample(Thread& thread) {
  PerfRecord sample{.ts = BootNow(), .pid = thread.pid, .tid = thread.tid};
  sample.waited = std::max<Nanos>(1, sample.ts - std::exchange(thread.visited, sample.ts));
  const std::string directory = fmt::format("/proc/{}/task/{}/", thread.pid, thread.tid);
  // "running"; or a call's number and arguments, the stack pointer and the program counter.
  const std::optional<std::string_view> call = reader_.ReadPiece(directory + "syscall");
  was_refused_ |= !call && WasDenied();
  std::string_view rest = Trim(call.value_or(""));
  if (rest == "running") return std::nullopt;
  sample.user = std::make_unique<UserState>(UserState{.has_only_pc_and_sp = true});
  for (const size_t number : {UserState::kProgramCounter, UserState::kStackPointer}) {
    const size_t space = rest.rfind(' ');
    sample.user->registers[number] = ParseHex(rest.substr(space + 1)).value_or(0);
    rest = rest.substr(0, space);
  }
  thread.is_skipped = sample.user->sp() == 0;
  if (thread.is_skipped) return std::nullopt;
  sample.user->stack = ProcessMemory(thread.tid).Read(sample.user->sp(), UserState::kMaxStackBytes);
  sample.user->stack.shrink_to_fit();
  sample.name = reader_.ReadPiece(directory + "wchan").value_or("");
  if (sample.name == "0") sample.name.clear();
  return sample;
}

}  // namespace fleetprof::agent
