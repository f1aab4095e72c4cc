// One column of one block, in memory.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/schema/cell.h"

namespace fleetprof {

// Does not own what it points to.
struct ColumnView {
  std::span<const Cell> cells;
  // For text and blobs: the rows' bytes end to end, with each cell made by BytesCell.
  bool has_bytes = false;
  std::string_view bytes;

  // The cell must not be NULL.
  std::string_view BytesOf(Cell cell) const { return {bytes.data() + (cell >> 32), static_cast<uint32_t>(cell)}; }
};

struct ColumnData {
  static constexpr size_t kMaxBytes = size_t{1} << 31;

  std::vector<Cell> cells;
  bool has_bytes = false;
  std::string bytes;

  static Cell BytesCell(size_t offset, size_t size) { return static_cast<Cell>((offset << 32) | size); }
  static ColumnData CopyOf(const ColumnView& view) {
    return {{view.cells.begin(), view.cells.end()}, view.has_bytes, std::string(view.bytes)};
  }

  ColumnView view() const { return {cells, has_bytes, bytes}; }
  // Any cell is safe, since a stored column may not be of the type that its reader expects.
  std::string_view BytesOf(Cell cell) const {
    const size_t offset = std::min<uint64_t>(static_cast<uint64_t>(cell) >> 32, bytes.size());
    return {bytes.data() + offset, std::min<size_t>(static_cast<uint32_t>(cell), bytes.size() - offset)};
  }
  size_t memory_bytes() const { return sizeof(*this) + (cells.capacity() * sizeof(Cell)) + bytes.capacity(); }
};

}  // namespace fleetprof
