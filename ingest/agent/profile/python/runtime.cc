#include "ingest/agent/profile/python/runtime.h"

#include <fstream>

#include "ingest/agent/profile/process_memory.h"
#include "ingest/machine/kernel_files.h"
#include "ingest/symbols/file_symbols.h"

namespace fleetprof::agent {
namespace {

constexpr std::string_view kRuntimeSymbol = "_PyRuntime";
constexpr std::string_view kLoopSymbol = "_PyEval_EvalFrameDefault";
constexpr std::string_view kVersionSymbol = "Py_Version";
// Also in versions that lack the others.
constexpr std::string_view kStartSymbol = "Py_Initialize";
constexpr int kMostCandidates = 4;

// The start of a file that is named like the interpreter or its library.
struct Candidate {
  std::string_view range;
  uint64_t start = 0;
  uint64_t inode = 0;
  std::string path;
  // What follows "python" in its name.
  std::string_view version;
};

std::optional<Candidate> CandidateIn(std::string_view line) {
  std::string_view name = line.substr(line.rfind('/') + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  if (!name.starts_with("python")) return std::nullopt;
  Candidate found{.range = TakeWord(line), .version = name.substr(std::string_view("python").size())};
  found.start = ParseHex(found.range.substr(0, found.range.find('-'))).value_or(0);
  SkipWords(line, 1);
  if (ParseHex(TakeWord(line)) != 0) return std::nullopt;
  SkipWords(line, 1);
  found.inode = std::strtoull(std::string(TakeWord(line)).c_str(), nullptr, 10);
  found.path = Trim(line);
  return found;
}

std::optional<RegularFile> OpenCandidate(int32_t pid, const Candidate& candidate) {
  const uint64_t end = ParseHex(candidate.range.substr(candidate.range.find('-') + 1)).value_or(0);
  // The first needs privilege, and reaches a file that an upgrade has replaced.
  std::optional<RegularFile> file =
      RegularFile::Open(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, candidate.start, end));
  return file ? std::move(file) : RegularFile::OpenWithin(fmt::format("/proc/{}/root", pid), candidate.path);
}

// From 3.13 on the runtime starts with a table for debuggers.
absl::Status ReadOwnLayout(const ProcessMemory& memory, PythonRuntime& runtime) {
  const std::string table = memory.Read(runtime.address, 80);
  const auto entry = [&](size_t offset) {
    return static_cast<uint32_t>(ProcessMemory::FieldOf<uint64_t>(table, offset));
  };
  if (entry(16) != 0) return absl::UnimplementedError("free-threaded Python has only native frames");
  runtime.layout.first_interpreter = entry(40);
  runtime.layout.next_interpreter = entry(64);
  runtime.layout.first_thread = entry(72);
  return absl::OkStatus();
}

absl::StatusOr<PythonRuntime> ReadRuntime(int32_t pid, const Candidate& candidate,
                                          std::map<std::string_view, ElfExport> exports) {
  const ProcessMemory memory(pid);
  if (!memory.is_open())
    return WasDenied() ? absl::PermissionDeniedError("Python's frames need CAP_SYS_PTRACE") : absl::NotFoundError("");
  std::string_view named = candidate.version;
  int64_t major_version = ParseInt(TakeUntil(named, '.')).value_or(0);
  int64_t minor_version = ParseInt(named.substr(0, named.find_first_not_of("0123456789"))).value_or(0);
  if (exports.contains(kVersionSymbol)) {
    const uint64_t packed = memory.Pointer(candidate.start + exports[kVersionSymbol].address);
    if (packed == 0) return absl::NotFoundError("");
    major_version = static_cast<uint8_t>(packed >> 24);
    minor_version = static_cast<uint8_t>(packed >> 16);
  }
  const auto* const layout = std::ranges::find(kPythonLayouts, minor_version, &PythonLayout::minor);
  if (major_version != 3 || layout == kPythonLayouts.end() || !exports.contains(kRuntimeSymbol)) {
    return Error(Code::kUnimplemented, "Python {} has only native frames, as 3.9 to 3.13 are known",
                 major_version == 0 ? "of an unknown version" : fmt::format("{}.{}", major_version, minor_version));
  }
  const uint64_t loop = candidate.start + exports[kLoopSymbol].address;
  PythonRuntime runtime{*layout,
                        candidate.start + exports[kRuntimeSymbol].address,
                        {{}, candidate.inode, loop, loop + exports[kLoopSymbol].size}};
  if (minor_version >= 13) FP_RETURN_IF_ERROR(ReadOwnLayout(memory, runtime));
  return runtime;
}

}  // namespace

absl::StatusOr<PythonRuntime> FindPythonRuntime(int32_t pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  int tried = 0;
  for (std::string line; tried < kMostCandidates && std::getline(maps, line);) {
    const std::optional<Candidate> candidate = CandidateIn(line);
    const std::optional<RegularFile> file = candidate ? OpenCandidate(pid, *candidate) : std::nullopt;
    if (!file) continue;
    ++tried;
    auto exports = ReadElfExports(*file, {kRuntimeSymbol, kLoopSymbol, kVersionSymbol, kStartSymbol});
    if (exports.contains(kStartSymbol)) return ReadRuntime(pid, *candidate, std::move(exports));
  }
  return absl::NotFoundError("");
}

}  // namespace fleetprof::agent
