#include "ingest/agent/profile/stack_builder.h"

#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

// For each Python frame, the native one in whose place it stands; or the number of those, if the stack is cut before.
//
// Each call of the evaluation loop runs the frames up to one that `is_entry`. The two may differ in number, since the
// thread ran on until its frames were read, and a compiler moves the loop's rare paths out of it. So they are matched
// from the end that is sure, and what is left over keeps its order.
std::vector<size_t> PlacePythonFrames(const PythonStack& python, const NativeStack& native,
                                      const std::vector<bool>& is_interpreter) {
  std::vector<size_t> loops;
  for (size_t i = 0; i < native.frames.size(); ++i) {
    if (native.frames[i].instruction() - python.loop_start < python.loop_end - python.loop_start) loops.push_back(i);
  }
  if (const auto first = std::ranges::find(is_interpreter, true); loops.empty() && native.is_whole) {
    if (first == is_interpreter.end()) return {};
    loops.push_back(first - is_interpreter.begin());
  }
  const auto calls = 1 + std::ranges::count(std::span(python.frames).first(python.frames.size() - 1), true,
                                            &PythonStack::Frame::is_entry);
  ptrdiff_t loop = native.is_whole ? std::ssize(loops) - calls : 0;
  std::vector<size_t> places;
  for (const PythonStack::Frame& frame : python.frames) {
    places.push_back(loop < std::ssize(loops) ? loops[std::max<ptrdiff_t>(loop, 0)] : native.frames.size());
    if (frame.is_entry) ++loop;
  }
  return places;
}

}  // namespace

std::span<const uint32_t> StackBuilder::Build(const PerfRecord& sample, SampledProcess* process) {
  frames_.clear();
  for (const uint64_t ip : sample.kernel_stack)
    frames_.push_back(encoder_.Frame(symboliser_.KernelFrame(ip, /*is_return=*/!frames_.empty())));
  if (!sample.name.empty())
    frames_.push_back(encoder_.Frame({.function = sample.name, .file = Symboliser::kKernelFile}));
  // A thread that is ending, or between two programs, has no stack of its own left.
  const bool has_user_stack =
      sample.user ? !sample.user->stack.empty() || sample.kernel_stack.empty() : !sample.user_stack.empty();
  if (process == nullptr || !has_user_stack) return frames_;
  const NativeStack native = FindCallers(sample, *process);
  AddUserFrames(sample, *process, native);
  if (!native.is_whole || frames_.size() > kMaxStackFrames) {
    frames_.resize(std::min(frames_.size(), kMaxStackFrames - 1));
    frames_.push_back(encoder_.Frame({.function = kIncompleteFrame}));
    encoder_.CountCutStack();
  }
  return frames_;
}

NativeStack StackBuilder::FindCallers(const PerfRecord& sample, SampledProcess& process) {
  const auto find_code = [&](uint64_t address) { return symboliser_.FindCode(process, sample.tid, address); };
  NativeStack native = sample.user ? unwinder_.Unwind(sample.pid, *sample.user, find_code) : NativeStack();
  if (native.frames.empty()) native.frames.push_back({sample.user ? sample.user->pc() : sample.user_stack[0]});
  if (native.is_whole) return native;
  // The kernel follows frame pointers beyond what it copies. Where they have agreed so far, they can be trusted.
  const std::span<const uint64_t> chain = sample.user_stack;
  const size_t known = native.frames.size();
  if (chain.size() <= known || !std::ranges::equal(chain.first(known), native.frames, {}, {}, &NativeStack::Frame::ip))
    return native;
  for (size_t i = known; i < chain.size() && process.Find(chain[i] - 1) != nullptr; ++i)
    native.frames.push_back({chain[i], true});
  return native;
}

void StackBuilder::AddUserFrames(const PerfRecord& sample, SampledProcess& process, const NativeStack& native) {
  std::vector<bool> is_interpreter;
  for (const NativeStack::Frame& frame : native.frames) {
    const MappedCode* const code = sample.python ? process.Find(frame.instruction()) : nullptr;
    is_interpreter.push_back(code != nullptr && code->range.inode == sample.python->inode);
  }
  const std::vector<size_t> places =
      sample.python ? PlacePythonFrames(*sample.python, native, is_interpreter) : std::vector<size_t>();
  size_t next = 0;
  for (size_t i = 0; i <= native.frames.size(); ++i) {
    const size_t before = next;
    for (; next < places.size() && places[next] == i; ++next) AddPythonFrame(sample.python->frames[next]);
    if (next != before || i == native.frames.size()) continue;
    // How the interpreter gets from one Python function to the next says nothing of the program.
    const bool is_between = next != 0 && next != places.size();
    if (!is_between || !is_interpreter[i]) AddNativeFrame(sample, process, native.frames[i]);
  }
}

void StackBuilder::AddNativeFrame(const PerfRecord& sample, SampledProcess& process, NativeStack::Frame frame) {
  for (const ProfileFrame& named : symboliser_.UserFrames(process, sample.tid, frame))
    frames_.push_back(encoder_.Frame(named));
}

void StackBuilder::AddPythonFrame(const PythonStack::Frame& frame) {
  const std::string& file = frame.function->file;
  frames_.push_back(encoder_.Frame({.function = PythonFrameName(frame.function->name, file, frame.line),
                                    .file = file,
                                    .source_file = file,
                                    .line = frame.line}));
}

}  // namespace fleetprof::agent
