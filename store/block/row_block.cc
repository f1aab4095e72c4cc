#include "store/block/row_block.h"

#include <algorithm>

namespace fleetprof {

size_t RowBlock::memory_bytes() const {
  size_t bytes = width_ * stride_ * sizeof(Cell);
  for (const std::string& heap : heaps_) bytes += heap.empty() ? 0 : heap.capacity();
  return bytes;
}

ColumnView RowBlock::column(size_t index) const {
  const bool has_bytes = ((bytes_columns_ >> index) & 1) != 0;
  return {{cells_.get() + (index * stride_), rows_}, has_bytes, has_bytes ? heaps_[index] : std::string_view()};
}

size_t RowBlock::Period() const {
  if (key_column_ < 0) return 0;
  const std::span<const Cell> keys = column(key_column_).cells;
  const auto end_of_run = [&](size_t first) {
    size_t end = first;
    while (end < rows_ && keys[end] == keys[first]) ++end;
    return end;
  };
  // The first run may have begun in the block before.
  const size_t second = end_of_run(0);
  return end_of_run(second) - second;
}

RowBlock RowBlock::Copy() const {
  RowBlock copy = EmptyCopy();
  copy.Reserve(rows_);
  for (size_t i = 0; i < width_; ++i) std::ranges::copy(column(i).cells, copy.cells_.get() + (i * copy.stride_));
  copy.rows_ = rows_;
  copy.heap_bytes_ = heap_bytes_;
  copy.heaps_ = heaps_;
  return copy;
}

RowBlock RowBlock::Successor() const {
  RowBlock next = EmptyCopy();
  next.Reserve(capacity_);
  for (size_t i = 0; i < heaps_.size(); ++i) next.heaps_[i].reserve(heaps_[i].size() + (heaps_[i].size() / 16));
  return next;
}

void RowBlock::Reserve(size_t rows) {
  // A cache line more, or the cells of a row would all compete for one set of the cache.
  const size_t stride = rows < 512 ? rows : rows + 8;
  auto cells = std::make_unique_for_overwrite<Cell[]>(width_ * stride);
  for (size_t i = 0; i < width_; ++i) std::ranges::copy(column(i).cells, cells.get() + (i * stride));
  cells_ = std::move(cells);
  capacity_ = rows;
  stride_ = stride;
}

}  // namespace fleetprof
