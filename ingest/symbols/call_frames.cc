#include "ingest/symbols/call_frames.h"

#include <libelf.h>

#include <algorithm>

namespace fleetprof {
namespace {

// 0 past the end.
int64_t Int32At(std::string_view bytes, uint64_t offset) {
  int32_t value = 0;
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), sizeof(value), offset);
  return value;
}

}  // namespace

CallFrames::CallFrames(Elf* elf, std::string_view index, uint64_t index_address, std::string_view entries,
                       uint64_t entries_address)
    : elf_(elf), index_(index), index_address_(index_address), entries_(entries), entries_address_(entries_address) {}

CallFrames::~CallFrames() { elf_end(elf_); }

Elf* CallFrames::Share() const { return elf_begin(-1, ELF_C_READ, elf_); }

// libdw tells only the range of a row of rules, so this reads the index, in the one encoding that linkers write.
std::optional<uint64_t> CallFrames::FunctionAt(uint64_t address) const {
  constexpr size_t kHeaderBytes = 12;
  constexpr size_t kPairBytes = 8;
  if (index_.size() < kHeaderBytes || !index_.starts_with("\x01\x1b\x03\x3b")) return std::nullopt;
  const auto address_at = [&](size_t pair, size_t field) {
    return index_address_ + Int32At(index_, kHeaderBytes + (pair * kPairBytes) + field);
  };
  size_t after = 0;
  for (size_t end = std::min<size_t>(Int32At(index_, 8), (index_.size() - kHeaderBytes) / kPairBytes); after < end;) {
    const size_t middle = (after + end) / 2;
    address_at(middle, 0) <= address ? after = middle + 1 : end = middle;
  }
  if (after == 0) return std::nullopt;
  // An entry has its length, its CIE, and then its function's start and size.
  const uint64_t start = address_at(after - 1, 0);
  const uint64_t field = address_at(after - 1, 4) + 8;
  const bool is_usual = field + Int32At(entries_, field - entries_address_) == start;
  const auto size = static_cast<uint32_t>(Int32At(entries_, field + 4 - entries_address_));
  return is_usual && address - start < size ? std::optional(start) : std::nullopt;
}

}  // namespace fleetprof
