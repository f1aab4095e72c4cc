#include "ingest/symbols/frame_rules.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <vector>

namespace fleetprof {
namespace {

constexpr uint64_t kHighestRegister = 256;
constexpr size_t kMostRememberedStates = 1024;
constexpr size_t kMaxRuleBytes = size_t{1} << 20;

// Past its end all is 0.
struct RuleBytes {
  const uint8_t* next;
  const uint8_t* end;

  uint8_t Byte() { return next < end ? *next++ : 0; }
  void Skip(uint64_t count) { next += std::min<uint64_t>(count, end - next); }
  // LEB128, of which libdw reads ten bytes at most, and takes a longer one for the greatest number.
  uint64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte();
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    return UINT64_MAX;
  }
};

// What a CIE says of its FDEs.
struct EntryForm {
  size_t pointer_bytes = 8;
  bool has_extras = false;
};

// 0 for those of varying size, which no linker writes.
size_t PointerBytes(uint8_t encoding) {
  constexpr std::array<size_t, 8> kSizes = {8, 0, 2, 4, 8};
  return (encoding & 0x70) == DW_EH_PE_aligned ? 0 : kSizes[encoding & 7];
}

std::optional<EntryForm> FormOf(const Dwarf_CIE& cie) {
  const std::string_view letters = cie.augmentation;
  EntryForm form{.has_extras = letters.starts_with('z')};
  if (letters.empty()) return form;
  if (!form.has_extras || cie.augmentation_data == nullptr) return std::nullopt;
  RuleBytes extras{cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size};
  for (const char letter : letters.substr(1)) {
    if (letter == 'S') continue;
    // libdw reads none after one that it does not know.
    if (letter != 'L' && letter != 'P' && letter != 'R') break;
    if (extras.next == extras.end) return std::nullopt;
    const size_t bytes = PointerBytes(extras.Byte());
    if (letter != 'L' && bytes == 0) return std::nullopt;
    if (letter == 'P') extras.Skip(bytes);
    if (letter == 'R') form.pointer_bytes = bytes;
  }
  return form;
}

// Registers, numbers, blocks and pointers; or a number of bytes. Nothing for an instruction at which libdw fails.
std::optional<std::string_view> OperandsOf(uint8_t code) {
  constexpr auto kOperands =
      std::to_array<std::string_view>({"",   "p", "1", "2", "4",  "rn", "r",  "r", "r",  "rr", "",  "",
                                       "rn", "r", "n", "b", "rb", "rn", "rn", "n", "rn", "rn", "rb"});
  if (code < kOperands.size()) return kOperands[code];
  if (code >= DW_CFA_advance_loc) return (code & 0xC0) == DW_CFA_offset ? "n" : "";
  switch (code) {
    case DW_CFA_MIPS_advance_loc8: return "8";
    // arm64's two for signed return addresses.
    case DW_CFA_GNU_window_save - 1:
    case DW_CFA_GNU_window_save: return "";
    case DW_CFA_GNU_args_size: return "n";
    case DW_CFA_GNU_negative_offset_extended: return "rn";
    default: return std::nullopt;
  }
}

bool AreModest(RuleBytes rules, const EntryForm& form) {
  if (rules.next > rules.end || static_cast<size_t>(rules.end - rules.next) > kMaxRuleBytes) return false;
  for (size_t remembered = 0; rules.next < rules.end;) {
    const uint8_t code = rules.Byte();
    if (code == DW_CFA_remember_state && ++remembered > kMostRememberedStates) return false;
    if (code == DW_CFA_restore_state && remembered > 0) --remembered;
    const std::optional<std::string_view> operands = OperandsOf(code);
    if (!operands) return true;
    for (const char operand : *operands) {
      if (operand == 'p' || operand <= '8') {
        rules.Skip(operand == 'p' ? form.pointer_bytes : operand - '0');
        continue;
      }
      const uint64_t number = rules.Number();
      if (operand == 'r' && number > kHighestRegister) return false;
      if (operand == 'b') rules.Skip(number);
    }
  }
  return true;
}

// Or it could lead to an entry that is hidden inside another.
bool LeadsOnlyTo(std::string_view index, int64_t index_offset, const std::vector<Dwarf_Off>& starts) {
  if (index.size() < 4 || index[2] == '\xFF' || index[3] == '\xFF') return true;
  if (index.size() < 12 || !index.starts_with("\x01\x1b\x03\x3b")) return false;
  const auto word_at = [&](size_t offset) {
    int32_t word = 0;
    std::memcpy(&word, index.data() + offset, sizeof(word));
    return word;
  };
  const size_t pairs = std::min<size_t>(static_cast<uint32_t>(word_at(8)), (index.size() - 12) / 8);
  // It also says where the entries begin.
  if (index_offset + 4 + word_at(4) != 0) return false;
  for (size_t i = 0; i < pairs; ++i) {
    if (!std::ranges::binary_search(starts, static_cast<Dwarf_Off>(index_offset + word_at(16 + (8 * i))))) return false;
  }
  return true;
}

}  // namespace

bool HasModestFrameRules(Elf* elf, Elf_Data* entries, std::string_view index, int64_t index_offset) {
  const auto* const identity = reinterpret_cast<const unsigned char*>(elf_getident(elf, nullptr));
  if (entries == nullptr || identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB) return false;
  absl::flat_hash_map<Dwarf_Off, EntryForm> forms;
  std::vector<Dwarf_Off> starts;
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    if (const int outcome = dwarf_next_cfi(identity, entries, true, offset, &next, &entry); outcome != 0)
      return outcome > 0 && LeadsOnlyTo(index, index_offset, starts);
    if (dwarf_cfi_cie_p(&entry)) {
      const std::optional<EntryForm> form = FormOf(entry.cie);
      if (!form || !AreModest({entry.cie.initial_instructions, entry.cie.initial_instructions_end}, *form))
        return false;
      forms[offset] = *form;
      continue;
    }
    const auto form = forms.find(entry.fde.CIE_pointer);
    if (form == forms.end()) return false;
    RuleBytes rules{entry.fde.start, entry.fde.end};
    rules.Skip(2 * form->second.pointer_bytes);
    if (form->second.has_extras) rules.Skip(rules.Number());
    if (!AreModest(rules, form->second)) return false;
    starts.push_back(offset);
  }
}

}  // namespace fleetprof
