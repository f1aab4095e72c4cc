#pragma once

#include <vector>

#include "parse/plugins/ftrace/event.h"
#include "parse/trackers/args_tracker.h"
#include "parse/trackers/small_key_map.h"

namespace fleetprof::ftrace {

// Follows what each CPU runs and what state each thread is in. Events must come in order of time.
class Scheduler {
 public:
  Scheduler(Session& session, ArgsTracker& args);

  void Switch(Nanos ts, uint32_t cpu, const Arguments& arguments);
  // A late one gets its row, but changes no state.
  void Wake(Nanos ts, Kind kind, Itid waker, const Arguments& arguments, bool is_late);
  // False if the thread is not blocked.
  bool NoteBlockedReason(const Arguments& arguments);
  // Exit, free, rename and new task.
  void NoteLifecycle(Nanos ts, Kind kind, const Arguments& arguments);
  // For a gap in the trace.
  void ForgetOpen() {
    threads_.clear();
    cpus_.clear();
  }

  size_t memory_bytes() const { return threads_.capacity() * sizeof(ThreadState); }

 private:
  static constexpr int64_t kRunning = -1;

  struct ThreadState {
    // Its open row of thread_state.
    RowId row = kNull;
    Nanos since = 0;
    // The kernel's bits, or kRunning.
    int64_t state = 0;
    uint32_t cpu = 0;
    bool awaits_reason = false;
    // The earliest wakeup since its last switch.
    Cell woken = kNull;
  };
  struct CpuState {
    RowId row = kNull;
    Nanos since = 0;
    Itid running = kIdleThread;
  };

  ThreadState& StateOf(Itid itid);
  Symbol NameOf(int64_t state);
  void CloseState(ThreadState& thread, Nanos ts);
  void OpenState(Itid itid, Nanos ts, int64_t state, uint32_t cpu);
  void EnterState(Itid itid, Nanos ts, int64_t state, uint32_t cpu);
  Itid NewbornThread(int32_t tid);

  PartWriter& part_;
  ProcessTracker& processes_;
  ArgsTracker& args_;
  TableWriter& slices_;
  TableWriter& states_;
  TableWriter& wakeups_;
  const size_t slice_dur_slot_;
  const size_t slice_state_slot_;
  const size_t state_dur_slot_;
  std::vector<ThreadState> threads_;
  SmallKeyMap<CpuState> cpus_;
  // By the state, counted from kRunning.
  SmallKeyMap<Symbol> state_names_;
  std::array<Symbol, kKinds.size()> event_names_;
};

}  // namespace fleetprof::ftrace
