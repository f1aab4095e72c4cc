#include "parse/plugins/ftrace/scheduler.h"

#include "parse/plugins/ftrace/tables.h"

namespace fleetprof::ftrace {
namespace {

constexpr int64_t kRunnable = 0;
constexpr int64_t kUninterruptible = 2;
constexpr int64_t kKillable = 130;
constexpr int64_t kDeadOrZombie = 16 | 32;
constexpr int64_t kStateBits = 0xFFFF;

std::string StateName(int64_t state) {
  switch (state) {
    case kRunnable: return "R";
    case kKillable: return "DK";
    case 136: return "TK";
    default: break;
  }
  constexpr std::array<std::string_view, 16> kBits = {"S",  "D", "T", "t",  "X", "Z", "P", "I",
                                                      "R+", "?", "?", "R+", "S", "?", "?", "U"};
  std::string name;
  for (size_t bit = 0; bit < kBits.size(); ++bit) {
    if (((state >> bit) & 1) != 0) name += fmt::format("{}{}", name.empty() ? "" : "|", kBits[bit]);
  }
  return name;
}

}  // namespace

Scheduler::Scheduler(Session& session, ArgsTracker& args)
    : part_(session.part),
      processes_(session.processes),
      args_(args),
      slices_(part_.table(SchedSliceTable())),
      states_(part_.table(ThreadStateTable())),
      wakeups_(part_.table(RawTable())),
      slice_dur_slot_(SchedSliceTable().SlotOf("dur")),
      slice_state_slot_(SchedSliceTable().SlotOf("end_state")),
      state_dur_slot_(ThreadStateTable().SlotOf("dur")) {}

Scheduler::ThreadState& Scheduler::StateOf(Itid itid) {
  if (itid >= std::ssize(threads_)) threads_.resize(itid + 1);
  return threads_[itid];
}

Symbol Scheduler::NameOf(int64_t state) {
  Symbol& name = state_names_[state - kRunning];
  if (name.is_null()) name = part_.Intern(state == kRunning ? "Running" : StateName(state));
  return name;
}

void Scheduler::CloseState(ThreadState& thread, Nanos ts) {
  if (thread.row != kNull)
    states_.Set(std::exchange(thread.row, kNull), state_dur_slot_, WrappingSub(ts, thread.since));
}

void Scheduler::OpenState(Itid itid, Nanos ts, int64_t state, uint32_t cpu) {
  ThreadState& thread = threads_[itid];
  CloseState(thread, ts);
  const RowId row = states_.Append(ts, kNull, state == kRunning ? cpu : kNull, itid, NameOf(state), kNull);
  thread = {row, ts, state, cpu, state == kUninterruptible || state == kKillable};
}

// A wakeup becomes a row only now, since one that reaches a running thread changes nothing.
void Scheduler::EnterState(Itid itid, Nanos ts, int64_t state, uint32_t cpu) {
  const ThreadState& thread = StateOf(itid);
  if (thread.woken != kNull && (thread.row == kNull || thread.state != kRunning))
    OpenState(itid, thread.woken, kRunnable, cpu);
  OpenState(itid, ts, state, cpu);
}

void Scheduler::Switch(Nanos ts, uint32_t cpu, const Arguments& arguments) {
  const int64_t state = arguments.numbers[1] & kStateBits;
  const Itid next = processes_.LiveThread(arguments.id(2));
  const Itid previous = processes_.LiveThread(arguments.id(0));
  processes_.NameTracedThread(next, arguments.texts[1]);
  processes_.NameTracedThread(previous, arguments.texts[0]);

  CpuState& core = cpus_[cpu];
  if (core.row != kNull) {
    slices_.Set(core.row, slice_dur_slot_, WrappingSub(ts, core.since));
    // After a lost switch, the state is another thread's.
    if (core.running == previous) slices_.Set(core.row, slice_state_slot_, NameOf(state).id);
  }
  if (ThreadState& displaced = StateOf(core.running);
      core.running != previous && displaced.state == kRunning && displaced.cpu == cpu) {
    CloseState(displaced, ts);
  }
  core = {slices_.Append(ts, kNull, cpu, next, Symbol{}, arguments.id(3)), ts, next};

  if (next != kIdleThread) EnterState(next, ts, kRunning, cpu);
  if (previous == kIdleThread) return;
  processes_.CountSwitch(previous);
  // With a coarse clock, its start on another CPU can sort before its end on this one.
  const ThreadState& leaving = StateOf(previous);
  if (leaving.state == kRunning && leaving.cpu != cpu && leaving.since == ts) return;
  EnterState(previous, ts, state, cpu);
  if ((state & kDeadOrZombie) != 0) processes_.NoteDeath(previous);
}

Itid Scheduler::NewbornThread(int32_t tid) {
  // Its predecessor's last switch may not have been traced.
  if (const Itid old = processes_.Thread(tid); processes_.has_exited(old)) processes_.NoteDeath(old);
  return processes_.LiveThread(tid);
}

void Scheduler::Wake(Nanos ts, Kind kind, Itid waker, const Arguments& arguments, bool is_late) {
  const bool is_birth = kind == Kind::kWakeupNew && !is_late;
  const Itid wakee = is_birth ? NewbornThread(arguments.id(0)) : processes_.Thread(arguments.id(0));
  const bool is_waking = kind == Kind::kWaking;
  wakeups_.Append(ts, part_.InternOnce(event_names_[static_cast<size_t>(kind)], InfoOf(kind).name), arguments.id(1),
                  is_waking ? waker : wakee, is_waking ? wakee : waker);
  if (ThreadState& thread = StateOf(wakee); !is_waking && !is_late && thread.woken == kNull) thread.woken = ts;
}

bool Scheduler::NoteBlockedReason(const Arguments& arguments) {
  ThreadState& thread = StateOf(processes_.Thread(arguments.id(0)));
  if (!std::exchange(thread.awaits_reason, false)) return false;
  const bool waits_for_io = arguments.numbers[2] != 0;
  const Cell set = args_.NewSet();
  args_.AddInt(set, "iowait", waits_for_io ? 1 : 0);
  args_.AddText(set, "caller",
                arguments.texts[0].empty() ? fmt::format("{:#x}", static_cast<uint64_t>(arguments.numbers[1]))
                                           : arguments.texts[0]);
  states_.Set(thread.row, ThreadStateTable().SlotOf("arg_setid"), set);
  states_.Set(thread.row, ThreadStateTable().SlotOf("state"),
              part_.Intern(StateName(thread.state) + (waits_for_io ? "-IO" : "-NIO")).id);
  return true;
}

void Scheduler::NoteLifecycle(Nanos ts, Kind kind, const Arguments& arguments) {
  const int32_t tid = arguments.id(0);
  const Itid itid = kind == Kind::kNewTask ? NewbornThread(tid) : processes_.Thread(tid);
  // A free comes some time after the exit, when the tid may have gone to another thread.
  const ThreadState& thread = StateOf(itid);
  const bool seen_alive = thread.row != kNull && (thread.state == kRunning || (thread.state & kDeadOrZombie) == 0);
  if (kind == Kind::kFree && seen_alive && !processes_.has_exited(itid)) return;
  processes_.NameTracedThread(itid, arguments.texts[0]);
  if (kind == Kind::kExit || kind == Kind::kFree) processes_.NoteExit(itid, ts);
  if (kind == Kind::kFree) processes_.NoteDeath(itid);
}

}  // namespace fleetprof::ftrace
