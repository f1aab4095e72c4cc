#include <gelf.h>

#include <cstring>
#include <memory>

#include "base/text.h"
#include "ingest/symbols/file_symbols.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxElfSegments = 256;
constexpr size_t kMaxNoteBytes = 4096;
constexpr size_t kMaxBuildIdBytes = 64;

// libelf allocates for every section at once, and a header that counts none may have billions counted elsewhere.
bool CountsItsOwnSections(const RegularFile& file) {
  const std::string start = file.Read(0, sizeof(Elf64_Ehdr));
  if (start.size() < sizeof(Elf64_Ehdr) || !start.starts_with(ELFMAG)) return false;
  const auto check = [&](auto header) {
    std::memcpy(&header, start.data(), sizeof(header));
    return header.e_shnum != 0 || header.e_shoff == 0;
  };
  return start[EI_CLASS] == ELFCLASS32 ? check(Elf32_Ehdr{}) : check(Elf64_Ehdr{});
}

class ElfReader {
 public:
  // It reads and does not map, since a mapped file that shrinks kills its reader.
  explicit ElfReader(const RegularFile& file) : file_(file) {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
    if (CountsItsOwnSections(file)) elf_.reset(elf_begin(file.descriptor.get(), ELF_C_READ, nullptr));
    if (elf_ && (gelf_getehdr(elf_.get(), &header_) == nullptr || header_.e_phnum > kMaxElfSegments)) elf_.reset();
  }

  FileSymbols ReadLayout() const {
    FileSymbols symbols;
    GElf_Phdr segment{};
    for (int i = 0; elf_ && i < header_.e_phnum && gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
        symbols.segments.push_back({segment.p_offset, segment.p_filesz, segment.p_vaddr});
      if (segment.p_type == PT_NOTE && symbols.build_id.empty())
        symbols.build_id = BuildIdAt(segment.p_offset, segment.p_filesz);
    }
    // Go leaves its build id out of the segments, and those of a debug file are often out of date.
    ForEachSection(SHT_NOTE, [&](Elf_Scn* /*section*/, const GElf_Shdr& notes) {
      if (symbols.build_id.empty()) symbols.build_id = BuildIdAt(notes.sh_offset, notes.sh_size);
    });
    return symbols;
  }

  // False, leaving the table empty, if it has no such section or that is too large.
  bool ReadTable(uint32_t type, size_t max_bytes, FileSymbols& symbols) const {
    bool has_tried = false;
    ForEachSection(type, [&](Elf_Scn* section, const GElf_Shdr& entries) {
      Elf_Scn* const names_section = elf_getscn(elf_.get(), entries.sh_link);
      GElf_Shdr names{};
      if (std::exchange(has_tried, true) || gelf_getshdr(names_section, &names) == nullptr) return;
      if (names.sh_type != SHT_STRTAB || ((entries.sh_flags | names.sh_flags) & SHF_COMPRESSED) != 0) return;
      // Both are read whole, and hold more than functions.
      const bool fits =
          std::max(entries.sh_size, names.sh_size) <= max_bytes &&
          AddFunctions(elf_getdata(section, nullptr), elf_getdata(names_section, nullptr), max_bytes, symbols.table);
      if (!fits) symbols.table = {};
      symbols.is_partial |= !fits;
    });
    return !symbols.table.empty();
  }

 private:
  template <typename Visit>
  void ForEachSection(uint32_t type, Visit visit) const {
    for (Elf_Scn* section = nullptr; elf_ && (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      if (GElf_Shdr header{}; gelf_getshdr(section, &header) != nullptr && header.sh_type == type)
        visit(section, header);
    }
  }

  std::string BuildIdAt(uint64_t offset, uint64_t size) const {
    return BuildIdOfNotes(file_.Read(offset, std::min<uint64_t>(size, kMaxNoteBytes)));
  }

  // False if they do not fit.
  bool AddFunctions(Elf_Data* entries, const Elf_Data* names, size_t max_bytes, SymbolTable& table) const {
    if (entries == nullptr || names == nullptr || names->d_buf == nullptr) return true;
    const std::string_view all_names(static_cast<const char*>(names->d_buf), names->d_size);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(entries, i, &symbol) != nullptr; ++i) {
      const int kind = GELF_ST_TYPE(symbol.st_info);
      if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
      if (symbol.st_name >= all_names.size()) continue;
      // ARM marks Thumb code in the lowest bit.
      const uint64_t start = header_.e_machine == EM_ARM ? symbol.st_value & ~uint64_t{1} : symbol.st_value;
      std::string_view name = all_names.substr(symbol.st_name, kMaxProfileTextBytes);
      name = TakeUntil(name, '\0');
      table.Add(start, symbol.st_size != 0 ? symbol.st_size : RestOfSection(symbol), TakeUntil(name, '@'));
      if (table.bytes() > max_bytes) return false;
    }
    return true;
  }

  // For assembly, which often states no size. The next symbol ends it too.
  uint64_t RestOfSection(const GElf_Sym& symbol) const {
    GElf_Shdr section{};
    if (gelf_getshdr(elf_getscn(elf_.get(), symbol.st_shndx), &section) == nullptr) return 0;
    return section.sh_size - std::min(symbol.st_value - section.sh_addr, section.sh_size);
  }

  const RegularFile& file_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, &elf_end};
  GElf_Ehdr header_{};
};

}  // namespace

std::string BuildIdOfNotes(std::string_view notes) {
  const auto take = [&](size_t size) {
    const std::string_view field = notes.substr(0, size);
    notes.remove_prefix(std::min((size + 3) / 4 * 4, notes.size()));
    return field;
  };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof(note);) {
    std::memcpy(&note, take(sizeof(note)).data(), sizeof(note));
    const std::string_view owner = take(note.n_namesz);
    const std::string_view content = take(note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with(ELF_NOTE_GNU))
      return Hex(content.substr(0, kMaxBuildIdBytes));
  }
  return {};
}

FileSymbols ReadElfSymbols(const RegularFile& file, const FindDebugFiles& find_debug_files, size_t max_bytes) {
  const ElfReader elf(file);
  FileSymbols symbols = elf.ReadLayout();
  if (!elf.ReadTable(SHT_SYMTAB, max_bytes, symbols) && symbols.build_id.size() > 2) {
    for (const RegularFile& candidate : find_debug_files(symbols.build_id)) {
      const ElfReader debug(candidate);
      if (debug.ReadLayout().build_id == symbols.build_id && debug.ReadTable(SHT_SYMTAB, max_bytes, symbols)) break;
    }
  }
  if (symbols.table.empty()) elf.ReadTable(SHT_DYNSYM, max_bytes, symbols);
  symbols.table.Finish(SymbolTable::Prefer::kPlainestName);
  return symbols;
}

}  // namespace fleetprof
