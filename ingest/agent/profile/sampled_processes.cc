#include "ingest/agent/profile/sampled_processes.h"

#include <sys/sysmacros.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>

namespace fleetprof::agent {
namespace {

// Each takes about 250 bytes.
constexpr size_t kMaxPiecesOfProcess = 8192;
constexpr size_t kMaxPiecesAndNames = 40'000;
// The kernel still works in a process's name after it has reported its exit.
constexpr Nanos kExitTime = kSecond;
constexpr size_t kLongestComm = 15;

void ReadMappings(int32_t tid, SampledProcess& process) {
  std::ifstream maps(fmt::format("/proc/{}/maps", tid));
  for (std::string text; std::getline(maps, text);) {
    std::string_view line = text;
    std::string_view addresses = TakeWord(line);
    if (TakeWord(line).find('x') == std::string_view::npos) continue;
    CodeRange range;
    range.start = ParseHex(TakeUntil(addresses, '-')).value_or(0);
    range.end = ParseHex(addresses).value_or(0);
    range.offset = ParseHex(TakeWord(line)).value_or(0);
    std::string_view device = TakeWord(line);
    const uint64_t device_major = ParseHex(TakeUntil(device, ':')).value_or(0);
    range.device = makedev(device_major, ParseHex(device).value_or(0));
    range.inode = std::strtoull(std::string(TakeWord(line)).c_str(), nullptr, 10);
    process.Map(range, Trim(line));
  }
}

}  // namespace

MappedCode* SampledProcess::Find(uint64_t address) const {
  const auto after = pieces.upper_bound(address);
  if (after == pieces.begin() || address >= std::prev(after)->second.end) return nullptr;
  return std::prev(after)->second.code.get();
}

void SampledProcess::Map(const CodeRange& range, std::string_view path) {
  if (range.start >= range.end) return;
  // The kernel reports no munmap, so a mapping lasts until another takes its place.
  for (const uint64_t edge : {range.start, range.end}) {
    const auto after = pieces.lower_bound(edge);
    if (after == pieces.begin() || std::prev(after)->second.end <= edge) continue;
    Piece& cut = std::prev(after)->second;
    pieces.emplace(edge, cut);
    cut.end = edge;
  }
  pieces.erase(pieces.lower_bound(range.start), pieces.lower_bound(range.end));
  if (pieces.size() >= kMaxPiecesOfProcess) return;
  if (constexpr std::string_view kDeleted = " (deleted)"; path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  if (range.inode == 0 && path != "[vdso]") path = "";
  const uint64_t key = XXH3_64bits_withSeed(path.data(), path.size(), range.inode ^ (range.device << 40));
  pieces[range.start] = {range.end, std::make_shared<MappedCode>(MappedCode{range, std::string(path), key})};
}

void SampledProcesses::Apply(const PerfRecord& record) {
  using enum PerfRecord::Kind;
  if (record.pid <= 0) return;
  if (record.kind == kFork) return Fork(record);
  const auto found = processes_.find(record.pid);
  if (record.kind == kExec) {
    const int32_t parent = found == processes_.end() ? 0 : found->second.parent;
    processes_[record.pid] = {.pid = record.pid,
                              .parent = parent,
                              .thread_names = {{record.pid, record.name}},
                              .began = record.ts,
                              .seen = record.ts};
    return;
  }
  if (found == processes_.end()) return;
  SampledProcess& process = found->second;
  process.seen = record.ts;
  if (record.kind == kMapping) process.Map(record.range, record.name);
  if (record.kind == kRename) process.thread_names[record.tid] = record.name;
  if (record.kind == kExit && record.tid == record.pid) process.has_exited = true;
  if (record.kind == kExit && record.tid != record.pid) process.thread_names.erase(record.tid);
}

void SampledProcesses::Fork(const PerfRecord& record) {
  if (record.pid != record.tid && !processes_.contains(record.pid)) return;
  if (record.parent_pid <= 0) {
    processes_.erase(record.pid);
    return;
  }
  SampledProcess& parent = Of(record.parent_pid, record.parent_tid, record.ts);
  const std::string name = ThreadName(parent, record.parent_tid);
  if (record.pid == record.tid) {
    processes_[record.pid] = {
        .pid = record.pid, .parent = parent.pid, .pieces = parent.pieces, .began = record.ts, .seen = record.ts};
  }
  processes_[record.pid].thread_names[record.tid] = name;
}

SampledProcess& SampledProcesses::Of(int32_t pid, int32_t tid, Nanos ts) {
  const auto [entry, is_new] = processes_.try_emplace(pid, SampledProcess{.pid = pid});
  SampledProcess& process = entry->second;
  process.seen = ts;
  if (is_new) ReadMappings(pid, process);
  // A main thread that has ended shows no mappings.
  if (is_new && process.pieces.empty() && tid != pid) ReadMappings(tid, process);
  return process;
}

std::string SampledProcesses::ThreadName(SampledProcess& process, int32_t tid) {
  const auto [entry, is_new] = process.thread_names.try_emplace(tid);
  if (is_new)
    entry->second = Trim(reader_.ReadPiece(fmt::format("/proc/{}/task/{}/comm", process.pid, tid)).value_or(""));
  return entry->second;
}

std::string SampledProcesses::ProcessName(SampledProcess& process) {
  std::string comm = ThreadName(process, process.pid);
  if (comm.size() != kLongestComm) return comm;
  // The kernel has cut the name of the program's file.
  for (const auto& [start, piece] : process.pieces) {
    const std::string_view file = std::string_view(piece.code->path).substr(piece.code->path.rfind('/') + 1);
    if (file.starts_with(comm)) return std::string(file);
  }
  return comm;
}

void SampledProcesses::Tidy(Nanos now) {
  std::erase_if(processes_,
                [&](const auto& entry) { return entry.second.has_exited && now - entry.second.seen > kExitTime; });
  const auto size_of = [](const SampledProcess& process) {
    return 1 + process.pieces.size() + process.thread_names.size();
  };
  size_t size = 0;
  for (const auto& [pid, process] : processes_) size += size_of(process);
  if (size <= kMaxPiecesAndNames) return;
  std::vector<std::pair<Nanos, int32_t>> by_age;
  by_age.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) by_age.emplace_back(process.seen, pid);
  std::ranges::sort(by_age);
  for (const auto& [seen, pid] : by_age) {
    if (size <= kMaxPiecesAndNames / 4 * 3) break;
    size -= size_of(processes_.at(pid));
    processes_.erase(pid);
  }
}

}  // namespace fleetprof::agent
