#include "ingest/agent/profile/python/python_reader.h"

#include <utf8cpp/utf8/unchecked.h>

#include "ingest/agent/profile/python/line_table.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

constexpr Nanos kOldestSample = 20 * kMillisecond;
constexpr size_t kMaxProcesses = 8192;
constexpr size_t kMaxThreads = 1024;
constexpr size_t kMaxReasons = 4;
constexpr size_t kMaxCodeBytes = size_t{4} << 20;
constexpr uint64_t kMaxLineTableBytes = uint64_t{64} << 10;
constexpr uint64_t kMaxLetters = 1024;
// Enough for every field of the layout.
constexpr size_t kThreadStateBytes = 184;
constexpr size_t kCodeObjectBytes = 144;
// A thread's id is the address of its pthread, which lies at the top of its stack.
constexpr uint64_t kDeepestStack = uint64_t{1} << 20;
// From 3.12 on, the owner of the frame that the evaluation loop puts under those that it runs.
constexpr char kOwnedByCStack = 3;

uint64_t PointerIn(std::string_view bytes, size_t offset) { return ProcessMemory::FieldOf<uint64_t>(bytes, offset); }

// As UTF-8. Empty if it is no compact string.
std::string ReadString(const ProcessMemory& memory, const PythonLayout& layout, uint64_t address) {
  const std::string head = memory.Read(address, layout.ascii_text);
  const auto state = ProcessMemory::FieldOf<uint8_t>(head, 32);
  const size_t width = (state >> 2) & 7;
  const uint64_t letters = std::min(PointerIn(head, 16), kMaxLetters);
  if ((state & 32) == 0 || (width != 1 && width != 2 && width != 4)) return "";
  if ((state & 64) != 0) return memory.Read(address + layout.ascii_text, letters);
  const std::string units = memory.Read(address + layout.other_text, letters * width);
  std::string text;
  for (size_t i = 0; i + width <= units.size(); i += width) {
    uint32_t letter = 0;
    units.copy(reinterpret_cast<char*>(&letter), width, i);
    utf8::unchecked::append(std::min<uint32_t>(letter, 0x10FFFF), std::back_inserter(text));
  }
  return text;
}

}  // namespace

void PythonReader::Observe(PerfRecord& record) {
  using enum PerfRecord::Kind;
  const bool is_other_program =
      record.kind == kExec || ((record.kind == kFork || record.kind == kExit) && record.pid == record.tid);
  if (is_other_program || (record.kind == kMapping && record.name.find("/libpython") != std::string::npos))
    processes_.erase(record.pid);
  if (record.kind != kSample || !record.user || record.pid <= 0 || record.tid <= 0) return;
  if (BootNow() - record.ts > kOldestSample) return;
  if (Process* const process = ProcessOf(record.pid)) record.python = ReadStack(*process, record);
}

PythonReader::Process* PythonReader::ProcessOf(int32_t pid) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second.get();
  if (processes_.size() == kMaxProcesses) processes_.clear();
  absl::StatusOr<PythonRuntime> runtime = FindPythonRuntime(pid);
  if (!runtime.ok() && !absl::IsNotFound(runtime.status()) && reasons_.size() < kMaxReasons)
    reasons_.insert(MessageOf(runtime.status()));
  return (processes_[pid] = runtime.ok() ? std::make_unique<Process>(Process{*std::move(runtime)}) : nullptr).get();
}

std::string PythonReader::ReadThreadState(const ProcessMemory& memory, Process& process, const PerfRecord& sample) {
  const PythonLayout& layout = process.runtime.layout;
  const auto distance_of = [&](std::string_view state) {
    return PointerIn(state, layout.thread_id) - sample.user->sp();
  };
  if (process.thread_states.size() == kMaxThreads) process.thread_states.clear();
  uint64_t& chosen = process.thread_states[sample.tid];
  // The main thread's stack is not under its pthread, so that one cannot be checked. But it is not freed either.
  std::string best = chosen == 0 ? "" : memory.Read(chosen, kThreadStateBytes);
  if (!best.empty() && (sample.tid == sample.pid || distance_of(best) < kDeepestStack) &&
      PointerIn(best, layout.frame) != 0)
    return best;
  uint64_t least = kDeepestStack;
  uint64_t oldest = 0;
  size_t steps = 0;
  chosen = 0;
  for (uint64_t interpreter = memory.Pointer(process.runtime.address + layout.first_interpreter);
       interpreter != 0 && ++steps < kMaxThreads; interpreter = memory.Pointer(interpreter + layout.next_interpreter)) {
    for (uint64_t thread = memory.Pointer(interpreter + layout.first_thread); thread != 0 && ++steps < kMaxThreads;) {
      const std::string state = memory.Read(thread, kThreadStateBytes);
      if (!state.empty() && distance_of(state) < least) std::tie(least, chosen) = std::pair(distance_of(state), thread);
      oldest = std::exchange(thread, PointerIn(state, layout.next_thread));
    }
  }
  if (chosen == 0 && sample.tid == sample.pid) chosen = oldest;
  return chosen == 0 ? "" : memory.Read(chosen, kThreadStateBytes);
}

std::unique_ptr<PythonStack> PythonReader::ReadStack(Process& process, const PerfRecord& sample) {
  const PythonLayout& layout = process.runtime.layout;
  const ProcessMemory memory(sample.tid);
  uint64_t address = PointerIn(ReadThreadState(memory, process, sample), layout.frame);
  if (address != 0 && layout.frame_in_cframe != PythonLayout::kNone)
    address = memory.Pointer(address + layout.frame_in_cframe);
  auto stack = std::make_unique<PythonStack>(process.runtime.interpreter);
  for (size_t steps = 0; address != 0 && steps < 2 * kMaxStackFrames; ++steps) {
    const std::string bytes = memory.Read(address, std::max(layout.instruction + 4, 72));
    address = PointerIn(bytes, layout.caller);
    if (layout.owner != PythonLayout::kNone && ProcessMemory::FieldOf<char>(bytes, layout.owner) == kOwnedByCStack) {
      if (!stack->frames.empty()) stack->frames.back().is_entry = true;
    } else if (std::optional<PythonStack::Frame> frame = ReadFrame(memory, layout, sample.pid, bytes)) {
      stack->frames.push_back(*std::move(frame));
    } else {
      // The thread has moved on under us, and a part of its stack would be a wrong one.
      return nullptr;
    }
  }
  return stack->frames.empty() ? nullptr : std::move(stack);
}

std::optional<PythonStack::Frame> PythonReader::ReadFrame(const ProcessMemory& memory, const PythonLayout& layout,
                                                          int32_t pid, std::string_view frame) {
  const uint64_t address = PointerIn(frame, layout.code);
  const std::string object = memory.Read(address, kCodeObjectBytes);
  if (object.size() < kCodeObjectBytes) return std::nullopt;
  const auto first_line = ProcessMemory::FieldOf<int32_t>(object, layout.first_line);
  const std::array identity = {PointerIn(object, layout.name), PointerIn(object, layout.file),
                               PointerIn(object, layout.lines), static_cast<uint64_t>(first_line)};
  if (code_bytes_ > kMaxCodeBytes) {
    code_.clear();
    code_bytes_ = 0;
  }
  CodeObject& code = code_[{pid, address}];
  if (!code.function || code.identity != identity) {
    code = {identity,
            std::make_shared<PythonFunction>(
                PythonFunction{ReadString(memory, layout, identity[0]), ReadString(memory, layout, identity[1])}),
            // A bytes object has its size at 16, and its content from 32.
            memory.Read(identity[2] + 32, std::min(memory.Pointer(identity[2] + 16), kMaxLineTableBytes))};
    code_bytes_ += 256 + code.function->name.size() + code.function->file.size() + code.lines.size();
  }
  if (code.function->name.empty()) return std::nullopt;
  const int64_t offset =
      layout.instructions == PythonLayout::kNone
          ? int64_t{ProcessMemory::FieldOf<int32_t>(frame, layout.instruction)} * (layout.minor == 10 ? 2 : 1)
          : static_cast<int64_t>(PointerIn(frame, layout.instruction) - address - layout.instructions);
  const bool is_entry = layout.is_entry != PythonLayout::kNone
                            ? ProcessMemory::FieldOf<char>(frame, layout.is_entry) != 0
                            : layout.owner == PythonLayout::kNone;
  return PythonStack::Frame{
      code.function, PythonLineOf(layout.minor, code.lines, first_line, std::max<int64_t>(offset, -1)), is_entry};
}

}  // namespace fleetprof::agent
