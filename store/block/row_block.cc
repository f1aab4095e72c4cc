#include "store/block/row_block.h"

namespace fleetprof {

size_t RowBlock::memory_bytes() const {
  size_t bytes = cells_.capacity() * sizeof(Cell);
  for (const std::string& heap : heaps_) bytes += heap.empty() ? 0 : heap.capacity();
  return bytes;
}

ColumnData RowBlock::Extract(size_t column) const {
  ColumnData data{.cells = std::vector<Cell>(rows_), .has_bytes = ((bytes_columns_ >> column) & 1) != 0};
  for (size_t row = 0; row < rows_; ++row) data.cells[row] = at(row, column);
  if (data.has_bytes) data.bytes = heaps_[column];
  return data;
}

size_t RowBlock::Period() const {
  if (key_column_ < 0) return 0;
  const auto end_of_run = [&](size_t first) {
    size_t end = first;
    while (end < rows_ && at(end, key_column_) == at(first, key_column_)) ++end;
    return end;
  };
  // The first run may have begun in the block before.
  const size_t second = end_of_run(0);
  return end_of_run(second) - second;
}

}  // namespace fleetprof
