#include "ingest/agent/profile/unwinder.h"

#include <elfutils/libdwfl.h>

#include "ingest/agent/profile/process_memory.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxAddressSpaces = 256;
constexpr Nanos kAddressSpaceLife = 30 * kSecond;
constexpr uint64_t kRedZoneBytes = 128;
constexpr size_t kMostGuesses = 32;

std::shared_ptr<Elf> OpenOwnProgram() {
  elf_version(EV_CURRENT);
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  std::shared_ptr<Elf> elf(elf_begin(file.get(), ELF_C_READ, nullptr), &elf_end);
  elf_cntl(elf.get(), ELF_C_FDDONE);
  return elf;
}

// What the instruction before a return address calls; 0 if that is no direct call.
uint64_t CalledBefore(const ProcessMemory& memory, uint64_t return_address) {
  const std::string code = memory.Read(return_address - 5, 5);
  const auto last = ProcessMemory::FieldOf<int32_t>(code, 1);
#ifdef __aarch64__
  return static_cast<uint32_t>(last) >> 26 == 0x25 ? return_address - 4 + ((last << 6) >> 4) : 0;
#else
  return code.starts_with('\xE8') ? return_address + last : 0;
#endif
}

// Where the frame pointer of the function at `ip` may be, the likeliest first. It points just under a return address,
// but the function's unused room may hold some of earlier calls.
std::vector<uint64_t> GuessFramePointers(int32_t pid, const UserState& user, uint64_t ip,
                                         const Unwinder::FindCode& find_code) {
  const auto return_address_over = [&](uint64_t pointer) {
    return ProcessMemory::FieldOf<uint64_t>(user.stack, pointer - user.sp() + 8) & UserState::kAddressBits;
  };
  std::vector<uint64_t> guesses;
  for (size_t offset = 0; offset + 16 <= user.stack.size() && guesses.size() < kMostGuesses; offset += 8) {
    if (find_code(return_address_over(user.sp() + offset))) guesses.push_back(user.sp() + offset);
  }
  const std::optional<LoadedCode> code = find_code(ip);
  if (!code || code->file == nullptr || !code->file->call_frames) return guesses;
  if (const std::optional<uint64_t> function = code->file->call_frames->FunctionAt(ip - code->bias)) {
    const ProcessMemory memory(pid);
    std::ranges::stable_partition(guesses, [&](uint64_t guess) {
      return CalledBefore(memory, return_address_over(guess)) == code->bias + *function;
    });
  }
  return guesses;
}

}  // namespace

// libdw's view of one process. It is told of a file when a stack first reaches that.
class Unwinder::AddressSpace {
 public:
  AddressSpace(Elf* architecture, int32_t pid) : pid_(pid) {
    static constexpr Dwfl_Thread_Callbacks kThread = {
        .next_thread = [](Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; },
        .get_thread = [](Dwfl* /*dwfl*/, pid_t /*tid*/, void* self,
                         void** thread) { return (*thread = self) != nullptr; },
        .memory_read = [](Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word,
                          void* self) { return static_cast<AddressSpace*>(self)->ReadWord(address, *word); },
        .set_initial_registers = [](Dwfl_Thread* thread,
                                    void* self) { return static_cast<AddressSpace*>(self)->SetRegisters(thread); }};
    dwfl_attach_state(dwfl_.get(), architecture, pid, &kThread, this);
  }

  // Nothing if the process now has other code where a file was, so that this is of no more use.
  std::optional<NativeStack> Unwind(const UserState& user, uint64_t frame_pointer, const FindCode& find_code) {
    walk_ = {&user, frame_pointer, &find_code};
    const int outcome = dwfl_getthread_frames(
        dwfl_.get(), pid_,
        [](Dwfl_Frame* frame, void* self) -> int {
          return static_cast<AddressSpace*>(self)->AddFrame(frame) ? DWARF_CB_OK : DWARF_CB_ABORT;
        },
        this);
    // libdw also ends without a failure where it cannot read a return address. A chain of frame pointers ends at 0.
    const bool has_ended =
        outcome == 0 || (outcome < 0 && walk_.stack.frames.size() > 1 && walk_.last_frame_pointer == 0);
    walk_.stack.is_whole = has_ended && !walk_.has_missed;
    return is_outdated_ ? std::nullopt : std::optional(std::move(walk_.stack));
  }

 private:
  struct Module {
    uint64_t end = 0;
    std::shared_ptr<const CallFrames> call_frames;
  };
  struct Walk {
    const UserState* user = nullptr;
    uint64_t frame_pointer = 0;
    const FindCode* find_code = nullptr;
    NativeStack stack;
    // Of the last frame: whether unwinding it needed memory that the sample lacks.
    bool has_missed = false;
    Dwarf_Word last_frame_pointer = 0;
  };

  static constexpr Dwfl_Callbacks kFiles = {.find_elf =
                                                [](Dwfl_Module* /*module*/, void** frames, const char* /*name*/,
                                                   Dwarf_Addr /*start*/, char** /*path*/, Elf** elf) {
                                                  *elf = static_cast<const Module*>(*frames)->call_frames->Share();
                                                  return -1;
                                                },
                                            .find_debuginfo = [](auto... /*unused*/) { return -1; }};

  bool SetRegisters(Dwfl_Thread* thread) const {
    auto registers = walk_.user->registers;
    registers[UserState::kFramePointer] = walk_.frame_pointer;
    for (uint64_t& value : registers) value &= UserState::kAddressBits;
    dwfl_thread_state_register_pc(thread, walk_.user->pc());
    return dwfl_thread_state_registers(thread, 0, UserState::kProgramCounter, registers.data());
  }

  bool ReadWord(uint64_t address, uint64_t& word) {
    const std::string& stack = walk_.user->stack;
    const uint64_t offset = address - walk_.user->sp();
    if (offset < stack.size() && stack.size() - offset >= sizeof(word)) {
      word = ProcessMemory::FieldOf<uint64_t>(stack, offset) & UserState::kAddressBits;
      return true;
    }
    // An epilogue's rules still name the places of the registers that it has popped. Only this one matters to callers.
    word = walk_.frame_pointer;
    const bool was_popped = -offset - 1 < kRedZoneBytes;
    walk_.has_missed |= !was_popped;
    return was_popped;
  }

  bool AddFrame(Dwfl_Frame* frame) {
    Dwarf_Addr ip = 0;
    if (!dwfl_frame_pc(frame, &ip, nullptr) || walk_.stack.frames.size() > kMaxStackFrames) return false;
    const bool is_first = walk_.stack.frames.empty();
    if (!Report(is_first ? ip : ip - 1) && !Report(ip)) return false;
    // Asking this unwinds the frame, to see whether a signal has interrupted it.
    walk_.has_missed = false;
    bool is_exact = is_first;
    dwfl_frame_pc(frame, &ip, &is_exact);
    walk_.stack.frames.push_back({ip, !is_exact});
    if (dwfl_frame_reg(frame, UserState::kFramePointer, &walk_.last_frame_pointer) != 0) walk_.last_frame_pointer = 1;
    return true;
  }

  // False if there is no code.
  bool Report(uint64_t address) {
    const std::optional<LoadedCode> code = (*walk_.find_code)(address);
    if (!code) return false;
    const bool has_frames = code->file != nullptr && code->file->call_frames;
    uint64_t start = address;
    uint64_t end = address + 1;
    if (has_frames) {
      start = code->bias + code->file->lowest_address;
      end = code->bias + code->file->segments.back().address + code->file->segments.back().size;
    }
    const auto after = modules_.lower_bound(end);
    if (after != modules_.begin() && std::prev(after)->second.end > start) {
      const auto& [known_start, known] = *std::prev(after);
      is_outdated_ |= !has_frames || known_start != start || known.call_frames != code->file->call_frames;
      return !is_outdated_;
    }
    if (!has_frames || start >= end) return true;
    dwfl_report_begin_add(dwfl_.get());
    Dwfl_Module* const module = dwfl_report_module(dwfl_.get(), "", start, end);
    void** frames = nullptr;
    dwfl_module_info(module, &frames, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (frames != nullptr) *frames = &(modules_[start] = {end, code->file->call_frames});
    dwfl_report_end(dwfl_.get(), nullptr, nullptr);
    return true;
  }

  const int32_t pid_;
  // By start.
  std::map<uint64_t, Module> modules_;
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> dwfl_{dwfl_begin(&kFiles), &dwfl_end};
  bool is_outdated_ = false;
  Walk walk_;
};

Unwinder::Unwinder() : own_program_(OpenOwnProgram()) {}
Unwinder::~Unwinder() = default;

NativeStack Unwinder::Unwind(int32_t pid, const UserState& user, const FindCode& find_code) {
  NativeStack stack = UnwindWith(pid, user, user.registers[UserState::kFramePointer], find_code);
  if (stack.is_whole || !user.has_only_pc_and_sp || stack.frames.empty()) return stack;
  // Its last frame needed the frame pointer, which is not known.
  for (const uint64_t guess : GuessFramePointers(pid, user, stack.frames.back().instruction(), find_code)) {
    if (NativeStack guessed = UnwindWith(pid, user, guess, find_code); guessed.is_whole) return guessed;
  }
  return stack;
}

NativeStack Unwinder::UnwindWith(int32_t pid, const UserState& user, uint64_t frame_pointer,
                                 const FindCode& find_code) {
  if (spaces_.size() >= kMaxAddressSpaces) spaces_.clear();
  std::unique_ptr<AddressSpace>& space = spaces_[pid];
  if (std::optional<NativeStack> stack = space ? space->Unwind(user, frame_pointer, find_code) : std::nullopt)
    return *std::move(stack);
  space = std::make_unique<AddressSpace>(own_program_.get(), pid);
  return space->Unwind(user, frame_pointer, find_code).value_or(NativeStack());
}

void Unwinder::Tidy(Nanos now) {
  if (now - tidied_at_ < kAddressSpaceLife) return;
  tidied_at_ = now;
  spaces_.clear();
}

}  // namespace fleetprof::agent
