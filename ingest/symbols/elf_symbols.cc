#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstring>
#include <memory>

#include "base/text.h"
#include "ingest/symbols/file_symbols.h"
#include "ingest/symbols/frame_rules.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxElfSegments = 256;
constexpr size_t kMaxNoteBytes = 4096;
constexpr size_t kMaxBuildIdBytes = 64;
constexpr size_t kMaxSectionNameBytes = size_t{1} << 20;
constexpr size_t kMaxExportBytes = size_t{16} << 20;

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
    bool is_first = true;
    for (int i = 0; elf_ && i < header_.e_phnum && gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
      if (segment.p_type == PT_LOAD && std::exchange(is_first, false))
        symbols.lowest_address = segment.p_vaddr & -std::max<uint64_t>(segment.p_align, 1);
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
    const bool fits = ForEachSymbol(type, max_bytes, [&](const GElf_Sym& symbol, std::string_view name) {
      const int kind = GELF_ST_TYPE(symbol.st_info);
      if (kind != STT_FUNC && kind != STT_GNU_IFUNC) return true;
      // ARM marks Thumb code in the lowest bit.
      const uint64_t start = header_.e_machine == EM_ARM ? symbol.st_value & ~uint64_t{1} : symbol.st_value;
      symbols.table.Add(start, symbol.st_size != 0 ? symbol.st_size : RestOfSection(symbol), name);
      return symbols.table.bytes() <= max_bytes;
    });
    if (!fits) symbols.table = {};
    symbols.is_partial |= !fits;
    return !symbols.table.empty();
  }

  // Of those that the file defines. False if the section is too large, or once `visit` gives that.
  template <typename Visit>
  bool ForEachSymbol(uint32_t type, size_t max_bytes, Visit visit) const {
    std::optional<bool> fits;
    ForEachSection(type, [&](Elf_Scn* section, const GElf_Shdr& entries) {
      Elf_Scn* const names_section = elf_getscn(elf_.get(), entries.sh_link);
      GElf_Shdr names{};
      if (fits || gelf_getshdr(names_section, &names) == nullptr) return;
      if (names.sh_type != SHT_STRTAB || ((entries.sh_flags | names.sh_flags) & SHF_COMPRESSED) != 0) return;
      // Both are read whole, and hold more than functions.
      fits = std::max(entries.sh_size, names.sh_size) <= max_bytes;
      Elf_Data* const data = *fits ? elf_getdata(section, nullptr) : nullptr;
      const std::string_view all_names = *fits ? BytesOf(elf_getdata(names_section, nullptr)) : "";
      GElf_Sym symbol{};
      for (int i = 0; *fits && data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= all_names.size()) continue;
        std::string_view name = all_names.substr(symbol.st_name, kMaxProfileTextBytes);
        name = TakeUntil(name, '\0');
        fits = visit(symbol, TakeUntil(name, '@'));
      }
    });
    return fits.value_or(true);
  }

  // The reader is of no use afterwards.
  void TakeCallFrames(size_t max_bytes, FileSymbols& symbols) {
    std::map<std::string_view, std::pair<Elf_Scn*, GElf_Shdr>> found;
    uint64_t bytes = 0;
    bool is_ambiguous = false;
    ForEachNamedSection([&](std::string_view name, Elf_Scn* section, const GElf_Shdr& header) {
      if (!name.starts_with(".eh_frame") || header.sh_type == SHT_NOBITS) return;
      is_ambiguous |= !found.try_emplace(name, section, header).second;
      bytes += std::min<uint64_t>(header.sh_size, max_bytes + 1);
    });
    symbols.is_partial |= bytes > max_bytes;
    // This, and asking for a segment, makes libelf read all that libdw will ask for.
    Dwarf_CFI* const tried = found.contains(".eh_frame") && bytes <= max_bytes ? dwarf_getcfi_elf(elf_.get()) : nullptr;
    if (tried == nullptr) return;
    dwarf_cfi_end(tried);
    if (GElf_Phdr segment{}; gelf_getphdr(elf_.get(), 0, &segment) == nullptr) return;
    const auto& [index, index_header] = found[".eh_frame_hdr"];
    const auto& [entries, entries_header] = found[".eh_frame"];
    const std::array contents = {BytesOf(elf_rawdata(index, nullptr)), BytesOf(elf_rawdata(entries, nullptr))};
    const auto index_offset = static_cast<int64_t>(index_header.sh_addr - entries_header.sh_addr);
    if (is_ambiguous || !HasModestFrameRules(elf_.get(), elf_rawdata(entries, nullptr), contents[0], index_offset))
      return;
    elf_cntl(elf_.get(), ELF_C_FDDONE);
    symbols.call_frames = std::make_shared<CallFrames>(elf_.release(), contents[0], index_header.sh_addr, contents[1],
                                                       entries_header.sh_addr);
  }

  // False if it has no DWARF.
  bool ReadInlines(const ElfExtras& extras, size_t max_bytes, FileSymbols& symbols) const {
    uint64_t bytes = 0;
    bool has_dwarf = false;
    ForEachNamedSection([&](std::string_view name, Elf_Scn* section, const GElf_Shdr& header) {
      has_dwarf |= name == ".debug_info";
      const bool is_unwanted = name.starts_with(".zdebug") || name.starts_with(".gnu.debuglto") ||
                               (name == ".gnu_debugaltlink" && !extras.is_trusted);
      if (!is_unwanted && !name.starts_with(".debug_")) return;
      GElf_Chdr packed{.ch_size = header.sh_size};
      if ((header.sh_flags & SHF_COMPRESSED) != 0 && bytes + header.sh_size <= extras.max_dwarf_bytes)
        gelf_getchdr(section, &packed);
      bytes +=
          is_unwanted ? extras.max_dwarf_bytes + 1 : std::min<uint64_t>(packed.ch_size, extras.max_dwarf_bytes + 1);
    });
    if (has_dwarf && bytes <= extras.max_dwarf_bytes) symbols.inlines = InlineTable::Read(elf_.get(), max_bytes);
    return has_dwarf;
  }

 private:
  static std::string_view BytesOf(const Elf_Data* data) {
    return data == nullptr || data->d_buf == nullptr
               ? ""
               : std::string_view(static_cast<const char*>(data->d_buf), data->d_size);
  }

  template <typename Visit>
  void ForEachNamedSection(Visit visit) const {
    GElf_Shdr header{};
    if (!elf_ || gelf_getshdr(elf_getscn(elf_.get(), header_.e_shstrndx), &header) == nullptr) return;
    if (header.sh_size > kMaxSectionNameBytes || (header.sh_flags & SHF_COMPRESSED) != 0) return;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const char* const name = gelf_getshdr(section, &header) == nullptr
                                   ? nullptr
                                   : elf_strptr(elf_.get(), header_.e_shstrndx, header.sh_name);
      if (name != nullptr) visit(name, section, header);
    }
  }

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

FileSymbols ReadElfSymbols(const RegularFile& file, const FindDebugFiles& find_debug_files, size_t max_bytes,
                           const ElfExtras& extras) {
  const ElfReader elf(file);
  FileSymbols symbols = elf.ReadLayout();
  // They come first, since the server can add names, but no frames. Their own reader keeps nothing else in memory.
  if (extras.call_frames) ElfReader(file).TakeCallFrames(max_bytes, symbols);
  const auto room = [&] {
    return max_bytes - std::min(max_bytes, symbols.bytes() - (symbols.segments.size() * sizeof(FileSymbols::Segment)));
  };
  bool has_names = elf.ReadTable(SHT_SYMTAB, room(), symbols);
  bool has_inlines = extras.max_dwarf_bytes == 0 || elf.ReadInlines(extras, room(), symbols);
  if ((!has_names || !has_inlines) && symbols.build_id.size() > 2) {
    for (const RegularFile& candidate : find_debug_files(symbols.build_id)) {
      const ElfReader debug(candidate);
      if (debug.ReadLayout().build_id != symbols.build_id) continue;
      has_names = has_names || debug.ReadTable(SHT_SYMTAB, room(), symbols);
      has_inlines = has_inlines || debug.ReadInlines(extras, room(), symbols);
    }
  }
  if (!has_names) elf.ReadTable(SHT_DYNSYM, room(), symbols);
  symbols.table.Finish(SymbolTable::Prefer::kPlainestName);
  return symbols;
}

std::map<std::string_view, ElfExport> ReadElfExports(const RegularFile& file,
                                                     const std::vector<std::string_view>& names) {
  const ElfReader elf(file);
  const uint64_t lowest = elf.ReadLayout().lowest_address;
  std::map<std::string_view, ElfExport> found;
  elf.ForEachSymbol(SHT_DYNSYM, kMaxExportBytes, [&](const GElf_Sym& symbol, std::string_view name) {
    if (const auto wanted = std::ranges::find(names, name); wanted != names.end())
      found[*wanted] = {symbol.st_value - lowest, symbol.st_size};
    return true;
  });
  return found;
}

}  // namespace fleetprof
