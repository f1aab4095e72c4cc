#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <concepts>
#include <optional>
#include <string_view>

#include "store/block/generation.h"
#include "store/schema/table.h"

namespace fleetprof {

// Appends rows to one table of an open part. Guarded by the part's lock.
class TableWriter {
 public:
  TableWriter(const Table& table, Generation& generation);

  // Takes a value for each stored column, in order: an integer or kNull, a double (NaN for NULL), a Symbol, or for text
  // and blobs a string_view, optional or not. Returns the row's id.
  template <typename... Values>
  RowId Append(const Values&... values) {
    FP_CHECK(signature_ == Signature({KindOf<Values>()...}));
    size_t slot = 0;
    head_.Append(std::array<Cell, sizeof...(Values)>{ToCell(slot++, values)...});
    const RowId id = rows() - 1;
    if (head_.rows() == kShardRows || head_.heap_bytes() >= kShardHeapBytes) [[unlikely]] {
      ReplaceHead(head_.Successor());
    }
    return id;
  }

  // Changes a number or symbol of an earlier row. If its shard is written already, a patch is joined on read; readers
  // cannot tell the difference.
  void Set(RowId row, size_t slot, Cell value) {
    if (row >= head_start_) [[likely]] {
      head_.at(row - head_start_, slot) = value;
    } else {
      Patch(row, slot, value);
    }
  }

  const Table& table() const { return table_; }
  RowId rows() const { return head_start_ + static_cast<RowId>(head_.rows()); }
  size_t head_bytes() const;

  void Flush();
  // Adds the table as it is now, with a copy of its head.
  void AddTo(PartLayout& layout) const;

 private:
  // Small enough for time windows to skip most of a table, large enough to compress well.
  static constexpr size_t kShardRows = 32768;
  static constexpr size_t kShardHeapBytes = size_t{2} << 20;

  template <typename Value>
  static constexpr ColumnType KindOf() {
    if (std::integral<Value>) return ColumnType::kInt;
    if (std::floating_point<Value>) return ColumnType::kReal;
    return std::same_as<Value, Symbol> ? ColumnType::kSymbol : ColumnType::kText;
  }
  // Packs a list of types into a number, so that checking a row costs one comparison.
  static constexpr uint64_t Signature(std::initializer_list<ColumnType> types, uint64_t signature = 1) {
    for (const ColumnType type : types) {
      signature = (signature * 4) + static_cast<uint64_t>(type == ColumnType::kBlob ? ColumnType::kText : type);
    }
    return signature;
  }

  static Cell ToCell(size_t /*slot*/, std::integral auto value) { return static_cast<Cell>(value); }
  static Cell ToCell(size_t /*slot*/, double value) { return RealCell(value); }
  static Cell ToCell(size_t /*slot*/, Symbol value) { return value.id; }
  Cell ToCell(size_t slot, std::optional<std::string_view> value) {
    return value ? head_.AddBytes(slot, *value) : kNull;
  }

  void Patch(RowId row, size_t slot, Cell value);
  void ReplaceHead(RowBlock empty);
  void FlushPatches();
  // Also gives the bits of the patched columns.
  std::pair<RowBlock, uint64_t> SortedPatches() const;

  const Table& table_;
  Generation& generation_;
  uint64_t signature_ = 1;
  std::optional<Generation::Durations> durations_;
  RowBlock head_;
  RowId head_start_ = 0;
  absl::flat_hash_map<std::pair<RowId, size_t>, Cell> patches_;
  TableLayout layout_;
};

}  // namespace fleetprof
