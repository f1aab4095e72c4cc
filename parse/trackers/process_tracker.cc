#include "parse/trackers/process_tracker.h"

#include "base/text.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

struct Slots {
  size_t thread_name = ThreadTable().SlotOf("name");
  size_t thread_end = ThreadTable().SlotOf("end_ts");
  size_t thread_process = ThreadTable().SlotOf("ipid");
  size_t thread_is_main = ThreadTable().SlotOf("is_main_thread");
  size_t thread_switches = ThreadTable().SlotOf("switch_count");
  size_t name = ProcessTable().SlotOf("name");
  size_t switches = ProcessTable().SlotOf("switch_count");
  size_t threads = ProcessTable().SlotOf("thread_count");
  size_t slices = ProcessTable().SlotOf("slice_count");
  size_t measured = ProcessTable().SlotOf("mem_count");
};

const Slots& slots() {
  static const Slots found;
  return found;
}

}  // namespace

const Table& ThreadTable() {
  static const Table table(
      "thread", "Threads. Row 0 is the idle task. A tid that is used again gets a new row.",
      {
          Column::Id(),
          Column::Id("itid", "The same; other tables refer to it."),
          Column::Int("tid", "Thread id.").Joined(OnJoin::kKey),
          Column::Symbol("name", "Its last name."),
          Column::Int("start_ts", "Always NULL."),
          Column::Int("end_ts", "When it exited or was freed.").Joined(OnJoin::kEnds),
          Column::Int("ipid", "Its process. In an open session, NULL until that is known.")
              .Joined(OnJoin::kMustAgree)
              .To(ProcessTable),
          Column::Int("is_main_thread", "1 if tid = pid."),
          Column::Int("switch_count", "Times it was switched out.").Joined(OnJoin::kSum),
          Column::Internal(Column::Lookup("pid", "ipid", ProcessTable(), "pid", "Its process's id.")),
      });
  return table;
}

ProcessTracker::ProcessTracker(PartWriter& part)
    : part_(part), process_table_(part.table(ProcessTable())), thread_table_(part.table(ThreadTable())) {
  NewThread(0);
  NewProcess(0, kNull);
  Rename(kIdleThread, "swapper");
}

Itid ProcessTracker::FindThread(int32_t tid) {
  const auto found = newest_thread_.find(tid);
  const Itid itid = found != newest_thread_.end() ? found->second : NewThread(tid);
  if (threads_.size() > kFewRecentThreads) recent_threads_.resize(kRecentThreads);
  RecentThread(tid) = static_cast<uint16_t>(itid);
  return itid;
}

Itid ProcessTracker::NewThread(int32_t tid) {
  const Itid itid = thread_table_.Append(tid, Symbol{}, kNull, kNull, kNull, 0, 0);
  const auto [newest, is_first] = newest_thread_.try_emplace(tid, itid);
  if (!is_first) threads_[newest->second].is_newest = false;
  threads_.push_back({.tid = tid, .older = is_first ? kNull : std::exchange(newest->second, itid)});
  return itid;
}

Ipid ProcessTracker::NewProcess(int32_t pid, Cell ts) {
  const Ipid ipid =
      process_table_.Append(pid, Symbol{}, ts, 0, 0, 0, 0, kNull, Symbol{}, Symbol{}, Symbol{}, Symbol{}, Symbol{});
  newest_process_[pid] = ipid;
  Itid main_thread = Thread(pid);
  if (threads_[main_thread].ipid != kNull) main_thread = NewThread(pid);
  processes_.push_back({.pid = pid, .main_thread = main_thread});
  Join(main_thread, ipid);
  return ipid;
}

Itid ProcessTracker::ThreadOfOtherProcess(Itid newest, int32_t pid) {
  // Bounded, so that a tid stated under ever new pids costs no more each time.
  constexpr int kMaxOlderThreads = 8;
  const int32_t tid = threads_[newest].tid;
  const Ipid ipid = Process(pid);
  if (tid == pid) return MainThread(ipid);
  Itid itid = newest;
  for (int i = 0; i < kMaxOlderThreads && itid != kNull; ++i, itid = threads_[itid].older) {
    if (threads_[itid].ipid == ipid) return itid;
  }
  itid = threads_[newest].ipid == kNull ? newest : NewThread(tid);
  Join(itid, ipid);
  return itid;
}

Itid ProcessTracker::Reuse(int32_t tid) {
  const ThreadState& old = threads_[Thread(tid)];
  if (old.ipid != kNull && old.pid == tid) {
    processes_[old.ipid].replaced = true;
    newest_process_.erase(tid);
  }
  const Itid fresh = NewThread(tid);
  threads_[fresh].older = kNull;
  return fresh;
}

Ipid ProcessTracker::ReusePid(int32_t pid) {
  if (pid == 0) return Process(pid);
  processes_[Process(pid)].replaced = true;
  const Itid fresh = NewThread(pid);
  threads_[fresh].older = kNull;
  return NewProcess(pid, kNull);
}

void ProcessTracker::Identify(int32_t pid, Nanos started, std::string_view name, tracks::ProcessAttributes attributes) {
  Ipid ipid = Process(pid);
  // One plugin may speak of a process after another has seen its successor.
  if (HasStart(ipid) && started < processes_[ipid].started) return;
  if (HasStart(ipid) && started > processes_[ipid].started) ipid = ReusePid(pid);
  if (std::exchange(processes_[ipid].started, started) == kNull) {
    for (const char* column : {"start_ts", "started"}) process_table_.Set(ipid, ProcessTable().SlotOf(column), started);
  }
  NameProcess(ipid, name);
  for (std::string_view& value : attributes) value = part_.Name(value);
  if (!part_.DescribeAttributes(ipid, attributes)) return;
  for (size_t i = 0; i < attributes.size(); ++i) {
    const Symbol value = attributes[i].empty() ? Symbol{} : part_.Intern(attributes[i]);
    process_table_.Set(ipid, ProcessTable().SlotOf(tracks::kProcessAttributes[i].column), value.id);
  }
}

void ProcessTracker::Join(Itid itid, Ipid ipid) {
  ThreadState& thread = threads_[itid];
  ProcessState& process = processes_[ipid];
  thread.ipid = ipid;
  thread.pid = process.pid;
  ++process.threads;
  process.switches += thread.switches;
  process.threads_with_slices += thread.closed_slice ? 1 : 0;
  thread_table_.Set(itid, slots().thread_process, ipid);
  thread_table_.Set(itid, slots().thread_is_main, thread.tid == process.pid ? 1 : 0);
  PublishProcess(ipid);
}

void ProcessTracker::Rename(Itid itid, std::string_view name) {
  ThreadState& thread = threads_[itid];
  name = Trim(part_.Name(name));  // As SmartPerf does; command lines often end in a space.
  if (name.empty() || thread.name == name) return;
  thread.name = name;
  thread.name_symbol = part_.Intern(name);
  thread_table_.Set(itid, slots().thread_name, thread.name_symbol.id);
  if (thread.ipid != kNull && MainThread(thread.ipid) == itid) PublishProcess(thread.ipid);
}

void ProcessTracker::NoteExit(Itid itid, Nanos ts) {
  threads_[itid].exited = true;
  thread_table_.Set(itid, slots().thread_end, ts);
}

void ProcessTracker::NoteClosedSlice(Itid itid) {
  ThreadState& thread = threads_[itid];
  if (std::exchange(thread.closed_slice, true) || thread.ipid == kNull) return;
  ++processes_[thread.ipid].threads_with_slices;
  PublishProcess(thread.ipid);
}

void ProcessTracker::NoteMeasure(Ipid ipid) {
  if (!std::exchange(processes_[ipid].measured, true)) process_table_.Set(ipid, slots().measured, 1);
}

void ProcessTracker::PublishProcess(Ipid ipid) {
  const ProcessState& process = processes_[ipid];
  const ThreadState& main_thread = threads_[process.main_thread];
  process_table_.Set(ipid, slots().name, main_thread.name_symbol.id);
  process_table_.Set(ipid, slots().switches, process.switches);
  process_table_.Set(ipid, slots().threads, process.threads);
  process_table_.Set(ipid, slots().slices, process.threads_with_slices);
  part_.DescribeProcess(ipid, process.pid, main_thread.name);
}

void ProcessTracker::Publish() {
  for (const Itid itid : switched_) {
    ThreadState& thread = threads_[itid];
    const int64_t added = std::exchange(thread.unpublished_switches, 0);
    thread.switches += added;
    thread_table_.Set(itid, slots().thread_switches, thread.switches);
    if (thread.ipid == kNull) continue;
    processes_[thread.ipid].switches += added;
    process_table_.Set(thread.ipid, slots().switches, processes_[thread.ipid].switches);
  }
  switched_.clear();
}

void ProcessTracker::Finish() {
  for (Itid itid = 0; itid < std::ssize(threads_); ++itid) {
    if (threads_[itid].ipid != kNull) continue;
    // So that it becomes the main thread.
    threads_[std::exchange(newest_thread_[threads_[itid].tid], itid)].is_newest = false;
    threads_[itid].is_newest = true;
    NewProcess(threads_[itid].tid, kNull);
  }
}

size_t ProcessTracker::memory_bytes() const {
  constexpr size_t kMapEntryBytes = 32;
  return (threads_.capacity() * (sizeof(ThreadState) + kMapEntryBytes)) +
         (processes_.capacity() * (sizeof(ProcessState) + kMapEntryBytes)) +
         (recent_threads_.size() * sizeof(uint16_t));
}

}  // namespace fleetprof
