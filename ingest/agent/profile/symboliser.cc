#include "ingest/agent/profile/symboliser.h"

#include <elf.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>

namespace fleetprof::agent {
namespace {

// Well within the time after which a plugin counts as hung.
constexpr Nanos kReadingTimePerBatch = 3 * kSecond;
constexpr Nanos kFileRetryPause = 30 * kSecond;
// For modules and BPF programs that were loaded since.
constexpr Nanos kKernelRereadPause = 5 * kMinute;
// A map that keeps growing is read again only after this many times as long as it took.
constexpr int kJitRestFactor = 200;
// Files' times come from a coarse clock.
constexpr Nanos kFileTimeSlack = kSecond;
// Larger DWARF is left to the server.
constexpr size_t kMaxDwarfBytes = size_t{16} << 20;

// All 64-bit processes have the same.
FileSymbols ReadOwnVdso() {
  constexpr size_t kMaxBytes = size_t{256} << 10;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const RegularFile file{Descriptor(memfd_create("vdso", MFD_CLOEXEC))};
  if (header == nullptr || !file.descriptor) return {};
  const std::string_view image(reinterpret_cast<const char*>(header),
                               header->e_shoff + (size_t{header->e_shnum} * header->e_shentsize));
  if (!file.descriptor.WriteAt(0, image)) return {};
  return ReadElfSymbols(file, [](const std::string& /*build_id*/) { return std::vector<RegularFile>(); }, kMaxBytes,
                        {.call_frames = true});
}

std::string RootOf(int32_t pid) { return fmt::format("/proc/{}/root", pid); }

// Its file system uid, and its pid in its own namespace. Nothing if it has gone.
std::optional<SampledProcess::Jit> ReadJitIds(int32_t pid) {
  const auto status = ReadText(fmt::format("/proc/{}/status", pid));
  if (!status) return std::nullopt;
  SampledProcess::Jit jit{.own_pid = pid};
  ForEachKey(*status, ':', [&](std::string_view key, std::string_view rest) {
    if (key == "NSpid") jit.own_pid = ParseInt(rest.substr(rest.find_last_of(" \t") + 1)).value_or(pid);
    if (key != "Uid") return;
    SkipWords(rest, 3);
    jit.uid = TakeNumber(rest).value_or(0);
  });
  return jit;
}

bool NameFrame(const FileSymbols* symbols, uint64_t address, bool is_return, ProfileFrame& frame) {
  const auto function = symbols == nullptr ? std::nullopt : symbols->table.Find(address - (is_return ? 1 : 0));
  if (!function) return false;
  frame.address = address;
  frame.function = function->name;
  frame.function_address = function->start;
  return true;
}

}  // namespace

Symboliser::Symboliser(size_t cache_bytes, std::vector<std::string> debug_directories, const std::string& root)
    : debug_directories_(std::move(debug_directories)), root_(root + "/"), cache_(cache_bytes), vdso_(ReadOwnVdso()) {}

void Symboliser::Begin(Nanos now) { now_ = now; }

void Symboliser::End() {
  if (std::exchange(has_read_, false)) malloc_trim(0);
}

size_t Symboliser::RoomIfInTime(size_t room) {
  has_read_ = true;
  return BootNow() - now_ < kReadingTimePerBatch ? room : 0;
}

ProfileFrame Symboliser::KernelFrame(uint64_t ip, bool is_return) {
  ProfileFrame frame{.file = kKernelFile, .ip = ip, .address = ip};
  if (!NameFrame(&kernel_, ip, is_return, frame) &&
      (!kernel_read_at_ || now_ - *kernel_read_at_ > kKernelRereadPause)) {
    kernel_ = {};
    kernel_ = ReadKernelSymbols();
    kernel_read_at_ = now_;
    has_read_ = true;
    NameFrame(&kernel_, ip, is_return, frame);
  }
  frame.build_id = kernel_.build_id;
  return frame;
}

std::optional<LoadedCode> Symboliser::FindCode(SampledProcess& process, int32_t tid, uint64_t address) {
  MappedCode* const code = process.Find(address);
  if (code == nullptr) return std::nullopt;
  const FileSymbols* file = code->range.inode == 0 ? nullptr : ElfSymbols(process, tid, *code);
  if (code->path == "[vdso]" && address > UINT32_MAX) file = &vdso_;
  if (file == nullptr || file->segments.empty()) return LoadedCode();
  return LoadedCode{file, address - file->AddressOf(address - code->range.start + code->range.offset)};
}

std::vector<ProfileFrame> Symboliser::UserFrames(SampledProcess& process, int32_t tid, NativeStack::Frame place) {
  const std::optional<LoadedCode> loaded = FindCode(process, tid, place.instruction());
  if (!loaded) return {{.ip = place.ip}};
  const MappedCode& code = *process.Find(place.instruction());
  ProfileFrame frame{.file = code.path, .ip = place.ip};
  std::vector<ProfileFrame> frames;
  if (const FileSymbols* const file = loaded->file) {
    const uint64_t instruction = place.instruction() - loaded->bias;
    frame.build_id = file->build_id;
    for (const std::string_view name : file->inlines.Find(instruction))
      frames.push_back({name, frame.file, frame.build_id});
    if (!NameFrame(file, place.ip - loaded->bias, place.is_return, frame) && file->call_frames)
      frame.function_address = file->call_frames->FunctionAt(instruction);
    // Within the call, so that whoever names it later need not know whether it is one.
    frame.address = instruction;
  } else if (NameFrame(JitSymbols(process), place.ip, place.is_return, frame)) {
    frame.file = jit_path_;
  } else if (!code.path.empty()) {
    frame.address = place.ip - code.range.start + code.range.offset;
  }
  frames.push_back(frame);
  return frames;
}

const FileSymbols* Symboliser::ElfSymbols(const SampledProcess& process, int32_t tid, MappedCode& code) {
  // Each mapping opens its file once even if that is cached, since a new file may have the inode of an old one.
  const FileSymbols* const cached = cache_.Find(code.key, now_);
  const bool is_settled = code.was_opened && cached != nullptr && !cached->is_partial;
  const bool was_evicted = code.was_opened && cached == nullptr;
  if (is_settled || (now_ < code.check_at && !was_evicted)) return cached;
  const std::optional<RegularFile> file = OpenMapped(process, tid, code);
  code.check_at = now_ + kFileRetryPause;
  code.was_opened = file.has_value();
  if (!file) return cached;
  const auto find_debug_files = [&](const std::string& build_id) { return OpenDebugFiles(process.pid, build_id); };
  return &cache_.Load(code.key, *file, now_, [&](size_t room) {
    room = RoomIfInTime(room);
    return ReadElfSymbols(*file, find_debug_files, room,
                          {.call_frames = true, .max_dwarf_bytes = std::min(room, kMaxDwarfBytes)});
  });
}

std::optional<RegularFile> Symboliser::OpenMapped(const SampledProcess& process, int32_t tid,
                                                  const MappedCode& code) const {
  std::optional<RegularFile> file;
  // Overlay file systems change the device, and may mark the inode's upper bits.
  const auto is_it = [&](std::optional<RegularFile> opened) {
    if (opened && static_cast<uint32_t>(opened->status.st_ino) == static_cast<uint32_t>(code.range.inode))
      file = std::move(opened);
    return file.has_value();
  };
  for (const int32_t id : {process.pid, tid, process.parent}) {
    // The first needs privilege; it and the last reach files that were deleted.
    if (is_it(RegularFile::Open(fmt::format("/proc/{}/map_files/{:x}-{:x}", id, code.range.start, code.range.end))) ||
        is_it(RegularFile::OpenWithin(RootOf(id), code.path)) ||
        is_it(RegularFile::Open(fmt::format("/proc/{}/exe", id)))) {
      return file;
    }
  }
  is_it(RegularFile::OpenWithin(root_, code.path));
  return file;
}

std::vector<RegularFile> Symboliser::OpenDebugFiles(int32_t pid, const std::string& build_id) const {
  const std::string name = fmt::format("/.build-id/{}/{}.debug", build_id.substr(0, 2), build_id.substr(2));
  std::vector<RegularFile> files;
  const auto add = [&](std::optional<RegularFile> file) {
    if (file) files.push_back(*std::move(file));
  };
  for (const std::string& directory : debug_directories_) add(RegularFile::Open(directory + name));
  for (const std::string& root : {RootOf(pid), root_}) add(RegularFile::OpenWithin(root, "/usr/lib/debug" + name));
  return files;
}

std::optional<RegularFile> Symboliser::OpenJitMap(const SampledProcess& process) const {
  if (Exists(RootOf(process.pid))) return RegularFile::OpenWithin(RootOf(process.pid), jit_path_);
  // The machine's map is another's if the process had a pid of its own, or if it was written before the process began.
  if (process.jit.own_pid != process.pid || process.began == 0) return std::nullopt;
  std::optional<RegularFile> file = RegularFile::OpenWithin(root_, jit_path_);
  if (!file) return std::nullopt;
  const Nanos written = FromTimespec(file->status.st_mtim.tv_sec, file->status.st_mtim.tv_nsec);
  if (written < process.began + (UnixNow() - BootNow()) - kFileTimeSlack) return std::nullopt;
  return file;
}

const FileSymbols* Symboliser::JitSymbols(SampledProcess& process) {
  SampledProcess::Jit& jit = process.jit;
  if (jit.key == 0) {
    if (const std::optional<SampledProcess::Jit> own = ReadJitIds(process.pid)) {
      jit = *own;
    } else {
      // One that has gone is taken to have run as its parent does.
      jit = {.own_pid = process.pid, .uid = ReadJitIds(process.parent).value_or(SampledProcess::Jit()).uid};
    }
    jit.key = ++jit_keys_;
  }
  jit_path_ = fmt::format("/tmp/perf-{}.map", jit.own_pid);
  if (now_ < jit.check_at) return cache_.Find(jit.key, now_);
  const Nanos began = BootNow();
  const std::optional<RegularFile> file = OpenJitMap(process);
  // Anyone may write to /tmp.
  if (file && (file->status.st_uid == jit.uid || file->status.st_uid == 0))
    cache_.Load(jit.key, *file, now_, [&](size_t room) { return ReadPerfMap(*file, RoomIfInTime(room / 2)); });
  jit.check_at = now_ + 1 + std::min(kJitRestFactor * (BootNow() - began), kFileRetryPause);
  return cache_.Find(jit.key, now_);
}

}  // namespace fleetprof::agent
