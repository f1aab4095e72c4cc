#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/codec/column_data.h"
#include "store/schema/cell.h"

namespace fleetprof {

// Rows in memory, on their way to becoming a stored block. They lie column by column, as the codecs read them.
class RowBlock {
 public:
  // `bytes_columns` has a bit for each column of text or blobs. `key_column` is -1 for none.
  RowBlock(size_t width, uint64_t bytes_columns, int key_column)
      : width_(width), bytes_columns_(bytes_columns), key_column_(key_column), heaps_(bytes_columns == 0 ? 0 : width) {}

  // Takes `width` cells.
  template <size_t kWidth>
  void Append(const std::array<Cell, kWidth>& row) {
    if (rows_ == capacity_) [[unlikely]] {
      Reserve(rows_ == 0 ? 1 : 2 * rows_);
    }
    Cell* const first = &cells_[rows_++];
    const size_t stride = stride_;
#pragma GCC unroll 32
    for (size_t column = 0; column < kWidth; ++column) first[column * stride] = row[column];
    // More columns are written in turn than a processor follows by itself.
    if (rows_ + kAhead < capacity_) __builtin_prefetch(first + kAhead + ((rows_ % kWidth) * stride), 1);
  }
  // Keeps a copy of `bytes`, and returns the cell for that column of the next row.
  Cell AddBytes(size_t column, std::string_view bytes) {
    const Cell cell = ColumnData::BytesCell(heaps_[column].size(), bytes.size());
    heaps_[column] += bytes;
    heap_bytes_ += bytes.size();
    return cell;
  }
  Cell& at(size_t row, size_t column) { return cells_[(column * stride_) + row]; }

  size_t rows() const { return rows_; }
  size_t width() const { return width_; }
  int key_column() const { return key_column_; }
  size_t heap_bytes() const { return heap_bytes_; }
  size_t memory_bytes() const;
  // Valid until the block changes.
  ColumnView column(size_t index) const;
  // How many rows share a key, which in a table of snapshots is the distance between two rows about the same thing.
  size_t Period() const;

  RowBlock Copy() const;
  RowBlock EmptyCopy() const { return {width_, bytes_columns_, key_column_}; }
  // An empty copy with room for as much as this one has.
  RowBlock Successor() const;

 private:
  static constexpr size_t kAhead = 32;

  void Reserve(size_t rows);

  size_t width_;
  uint64_t bytes_columns_;
  int key_column_;
  size_t rows_ = 0;
  size_t capacity_ = 0;
  // From one column to the next.
  size_t stride_ = 0;
  size_t heap_bytes_ = 0;
  std::unique_ptr<Cell[]> cells_;
  std::vector<std::string> heaps_;
};

}  // namespace fleetprof
