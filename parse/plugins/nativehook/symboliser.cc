#include "parse/plugins/nativehook/symboliser.h"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <cstdlib>

namespace fleetprof::nativehook {
namespace {

template <typename ElfSymbol, typename Visit>
void ForEachFunction(std::string_view table, Visit visit) {
  for (ElfSymbol symbol{}; table.size() >= sizeof(symbol); table.remove_prefix(sizeof(symbol))) {
    table.copy(reinterpret_cast<char*>(&symbol), sizeof(symbol));
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) visit(symbol);
  }
}

std::string Demangle(const char* name) {
  // The demangler's output can double with each back reference, and each of those ends in an underscore.
  constexpr std::ptrdiff_t kMaxBackReferences = 40;
  const std::string_view mangled = name;
  if (!mangled.starts_with("_Z") || std::ranges::count(mangled, '_') > kMaxBackReferences) return name;
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> plain(abi::__cxa_demangle(name, nullptr, nullptr, &status),
                                                          &std::free);
  return plain ? plain.get() : name;
}

}  // namespace

void Symboliser::AddMapping(const Definition& mapping) {
  constexpr size_t kNodeBytes = 80;
  bytes_ += mappings_
                    .insert_or_assign({mapping.pid, mapping.numbers[0]},
                                      Mapping{mapping.numbers[1], mapping.numbers[2], mapping.id})
                    .second
                ? kNodeBytes
                : 0;
}

void Symboliser::AddSymbols(const Definition& table) {
  File& file = files_[{table.pid, table.id}];
  bytes_ -= file.strings.size() + (file.functions.size() * sizeof(Function));
  file = {table.numbers[0] - table.numbers[1], std::string(table.text)};
  const auto add = [&](const auto& symbol) {
    // On 32-bit Arm the lowest bit marks Thumb code.
    const uint64_t start = sizeof(symbol) == sizeof(Elf32_Sym) ? symbol.st_value & ~1U : symbol.st_value;
    if (symbol.st_name < file.strings.size()) file.functions.push_back({start, symbol.st_size, symbol.st_name});
  };
  if (table.numbers[2] == sizeof(Elf32_Sym)) ForEachFunction<Elf32_Sym>(table.elf_symbols, add);
  if (table.numbers[2] == sizeof(Elf64_Sym)) ForEachFunction<Elf64_Sym>(table.elf_symbols, add);
  std::ranges::stable_sort(file.functions, {}, &Function::start);
  bytes_ += file.strings.size() + (file.functions.size() * sizeof(Function));
}

std::optional<Symboliser::Place> Symboliser::Find(int32_t pid, uint64_t ip) const {
  for (const int32_t owner : {pid, 0}) {
    const auto above = mappings_.upper_bound({owner, ip});
    if (above == mappings_.begin()) continue;
    const auto& [key, mapping] = *std::prev(above);
    if (key.first != owner || ip >= mapping.end) continue;
    Place place{mapping.file_id, ip - key.second + mapping.offset};
    auto file = files_.find({pid, mapping.file_id});
    if (file == files_.end()) file = files_.find({0, mapping.file_id});
    if (file == files_.end()) return place;
    place.address += file->second.bias;
    const std::vector<Function>& functions = file->second.functions;
    const auto next = std::ranges::upper_bound(functions, place.address, {}, &Function::start);
    if (next != functions.begin() && place.address - std::prev(next)->start < std::prev(next)->size) {
      place.function = Demangle(file->second.strings.c_str() + std::prev(next)->name);
      place.function_start = std::prev(next)->start;
    }
    return place;
  }
  return std::nullopt;
}

}  // namespace fleetprof::nativehook
