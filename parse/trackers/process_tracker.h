#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "store/write/part_writer.h"

namespace fleetprof {

// Rows of the tables process and thread.
using Ipid = RowId;
using Itid = RowId;

// Row 0 of both tables, which stands for every CPU's idle task.
inline constexpr Itid kIdleThread = 0;

const Table& ThreadTable();

// The one place that decides which process or thread a pid or tid means.
class ProcessTracker {
 public:
  explicit ProcessTracker(PartWriter& part);

  // These create what they do not find. A new process gets a main thread, and `ts` as its start_ts.
  Ipid Process(int32_t pid, Cell ts = kNull) {
    const auto found = newest_process_.find(pid);
    return found != newest_process_.end() ? found->second : NewProcess(pid, ts);
  }
  // The newest with that tid.
  Itid Thread(int32_t tid) {
    const Itid recent = RecentThread(tid);
    return threads_[recent].tid == tid && threads_[recent].is_newest ? recent : FindThread(tid);
  }
  // A thread joins the first process stated for it; the same tid under another pid is another thread. Pid 0 is unknown.
  Itid Thread(int32_t tid, int32_t pid) { return InProcess(Thread(tid), pid); }
  // For an event that shows the tid alive: if its thread is dead, the tid was used again, and so was the pid if the
  // thread led a process.
  Itid LiveThread(int32_t tid, int32_t pid = 0) {
    const Itid newest = Thread(tid);
    return InProcess(threads_[newest].dead ? Reuse(tid) : newest, pid);
  }
  // A new process for a pid that another had before.
  Ipid ReusePid(int32_t pid);
  // From an agent, which knows when each process started. A later start under a known pid is a new process.
  void Identify(int32_t pid, Nanos started, std::string_view name, tracks::ProcessAttributes attributes);
  bool HasStart(Ipid ipid) const { return processes_[ipid].started != kNull; }

  // An empty name changes nothing. A process bears its main thread's name.
  void NameThread(Itid itid, std::string_view name) {
    if (name.empty() || itid == kIdleThread) return;
    threads_[itid].name_is_suggested = false;
    if (!SameText(threads_[itid].name, name)) Rename(itid, name);
  }
  // A trace's names are cut to 15 bytes, and come late. They leave alone a process that an agent has identified.
  void NameTracedThread(Itid itid, std::string_view name) {
    const ThreadState& thread = threads_[itid];
    if (thread.tid != thread.pid || thread.ipid == kNull || !HasStart(thread.ipid)) NameThread(itid, name);
  }
  void NameProcess(Ipid ipid, std::string_view name) { NameThread(MainThread(ipid), name); }
  // For sources whose names are second best: it holds only until a name is set.
  void SuggestName(Ipid ipid, std::string_view name) {
    const Itid itid = MainThread(ipid);
    if (!threads_[itid].name.empty() && !threads_[itid].name_is_suggested) return;
    NameThread(itid, name);
    threads_[itid].name_is_suggested = true;
  }

  void NameIfKnownAndUnnamed(int32_t tid, std::string_view name) {
    const auto found = newest_thread_.find(tid);
    if (found != newest_thread_.end() && name_of(found->second).empty()) NameThread(found->second, name);
  }

  // A thread that has exited runs on for a moment; it is dead after its last switch.
  void NoteExit(Itid itid, Nanos ts);
  void NoteDeath(Itid itid) { threads_[itid].dead = itid != kIdleThread; }
  void CountSwitch(Itid itid) {
    if (threads_[itid].unpublished_switches++ == 0) switched_.push_back(itid);
  }
  void NoteClosedSlice(Itid itid);
  void NoteMeasure(Ipid ipid);

  const std::string& name_of(Itid itid) const { return threads_[itid].name; }
  int32_t tid_of(Itid itid) const { return threads_[itid].tid; }
  bool has_exited(Itid itid) const { return threads_[itid].exited; }
  // kNull while unknown.
  Ipid process_of(Itid itid) const { return threads_[itid].ipid; }
  Itid MainThread(Ipid ipid) const { return processes_[ipid].main_thread; }
  // False once its pid has gone to another.
  bool IsCurrent(Ipid ipid) const { return !processes_[ipid].replaced; }

  void Publish();
  // Gives each thread without a process one of its own.
  void Finish();
  size_t memory_bytes() const;

 private:
  struct ThreadState {
    int32_t tid = 0;
    // 0 while unknown.
    int32_t pid = 0;
    Ipid ipid = kNull;
    // The thread that had the tid before, if it may still be meant.
    Itid older = kNull;
    std::string name;
    Symbol name_symbol;
    int64_t switches = 0;
    int64_t unpublished_switches = 0;
    bool name_is_suggested = false;
    bool closed_slice = false;
    bool exited = false;
    bool dead = false;
    // Of those with its tid.
    bool is_newest = true;
  };
  struct ProcessState {
    int32_t pid = 0;
    Itid main_thread = kNull;
    Cell started = kNull;
    int64_t threads = 0;
    int64_t switches = 0;
    int64_t threads_with_slices = 0;
    bool measured = false;
    bool replaced = false;
  };

  // Powers of two. A session with few threads needs few guesses, and a fleet has many such sessions.
  static constexpr size_t kFewRecentThreads = 16;
  static constexpr size_t kRecentThreads = 2048;

  uint16_t& RecentThread(int32_t tid) {
    return recent_threads_[static_cast<uint32_t>(tid) & (recent_threads_.size() - 1)];
  }

  Itid InProcess(Itid newest, int32_t pid) {
    const ThreadState& thread = threads_[newest];
    return thread.pid == pid || pid == 0 || thread.tid == 0 ? newest : ThreadOfOtherProcess(newest, pid);
  }
  Itid FindThread(int32_t tid);
  Itid NewThread(int32_t tid);
  Ipid NewProcess(int32_t pid, Cell ts);
  Itid ThreadOfOtherProcess(Itid newest, int32_t pid);
  Itid Reuse(int32_t tid);
  void Join(Itid itid, Ipid ipid);
  void Rename(Itid itid, std::string_view name);
  void PublishProcess(Ipid ipid);

  PartWriter& part_;
  TableWriter& process_table_;
  TableWriter& thread_table_;
  std::vector<ThreadState> threads_;
  std::vector<ProcessState> processes_;
  absl::flat_hash_map<int32_t, Itid> newest_thread_;
  // Guesses by the low bits of the tid, since most events need several lookups.
  std::vector<uint16_t> recent_threads_ = std::vector<uint16_t>(kFewRecentThreads);
  absl::flat_hash_map<int32_t, Ipid> newest_process_;
  std::vector<Itid> switched_;
};

}  // namespace fleetprof
