// One column of one block: in memory, and as a RocksDB value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/support/status.h"
#include "store/schema/cell.h"

namespace fleetprof {

struct ColumnData {
  std::vector<Cell> cells;
  // For text and blobs: the rows' bytes end to end, with each cell made by BytesCell.
  bool has_bytes = false;
  std::string bytes;

  static Cell BytesCell(size_t offset, size_t size) { return static_cast<Cell>((offset << 32) | size); }
  // The cell must not be NULL.
  std::string_view BytesOf(Cell cell) const { return {bytes.data() + (cell >> 32), static_cast<uint32_t>(cell)}; }
  size_t memory_bytes() const { return sizeof(*this) + (cells.capacity() * sizeof(Cell)) + bytes.capacity(); }
};

// See EncodeInts for `period`.
std::string EncodeColumn(ColumnData column, size_t period);

// Fails with kDataLoss unless `value` is a column of `rows` rows.
absl::StatusOr<ColumnData> DecodeColumn(std::string_view value, size_t rows);

}  // namespace fleetprof
