// The lists of symbols that are text: the kernel's, and a JIT's.
#include <fstream>

#include "ingest/machine/kernel_files.h"
#include "ingest/symbols/file_symbols.h"

namespace fleetprof {
namespace {

// The kernel states no sizes. Without a limit, code that was loaded later would pass for the function before it.
constexpr uint64_t kLargestKernelFunction = uint64_t{64} << 10;

}  // namespace

FileSymbols ReadPerfMap(const RegularFile& file, size_t max_bytes) {
  const auto size = static_cast<uint64_t>(file.status.st_size);
  FileSymbols symbols{.is_partial = size > max_bytes};
  const std::string text = file.Read(size - std::min(size, max_bytes), std::min(size, max_bytes));
  // The last line may be half written.
  std::string_view rest = std::string_view(text).substr(0, text.rfind('\n') + 1);
  if (symbols.is_partial) TakeUntil(rest, '\n');
  while (!rest.empty() && symbols.table.bytes() < max_bytes) {
    std::string_view line = TakeUntil(rest, '\n');
    const std::optional<uint64_t> start = ParseHex(TakeWord(line));
    const std::optional<uint64_t> length = ParseHex(TakeWord(line));
    if (start && length) symbols.table.Add(*start, *length, Trim(line));
  }
  symbols.table.Finish(SymbolTable::Prefer::kLastAdded);
  return symbols;
}

FileSymbols ReadKernelSymbols() {
  FileReader reader;
  FileSymbols symbols{.build_id = BuildIdOfNotes(reader.Read("/sys/kernel/notes").value_or(""))};
  std::ifstream list("/proc/kallsyms");
  for (std::string text; std::getline(list, text);) {
    std::string_view line = text;
    const uint64_t start = ParseHex(TakeWord(line)).value_or(0);
    const std::string_view kind = TakeWord(line);
    const std::string_view name = TakeWord(line);
    // Each function may have padding before it, with a symbol of its own.
    if (start != 0 && kind.find_first_of("tTwW") == 0 && !name.starts_with("__pfx_"))
      symbols.table.Add(start, kLargestKernelFunction, name);
  }
  symbols.table.Finish(SymbolTable::Prefer::kPlainestName);
  return symbols;
}

}  // namespace fleetprof
