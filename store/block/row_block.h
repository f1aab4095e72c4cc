#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "store/codec/column_codec.h"
#include "store/schema/cell.h"

namespace fleetprof {

// Rows in memory, on their way to becoming a stored block. They lie row by row, so that an append touches one cache
// line; they are turned into columns off the hot thread.
class RowBlock {
 public:
  // `bytes_columns` has a bit for each column of text or blobs. `key_column` is -1 for none.
  RowBlock(size_t width, uint64_t bytes_columns, int key_column)
      : width_(width), bytes_columns_(bytes_columns), key_column_(key_column), heaps_(bytes_columns == 0 ? 0 : width) {}

  // Takes `width` cells.
  void Append(const Cell* row, size_t width) {
    cells_.insert(cells_.end(), row, row + width);
    ++rows_;
  }
  // Keeps a copy of `bytes`, and returns the cell for that column of the next row.
  Cell AddBytes(size_t column, std::string_view bytes) {
    const Cell cell = ColumnData::BytesCell(heaps_[column].size(), bytes.size());
    heaps_[column] += bytes;
    heap_bytes_ += bytes.size();
    return cell;
  }
  Cell& at(size_t row, size_t column) { return cells_[(row * width_) + column]; }
  Cell at(size_t row, size_t column) const { return cells_[(row * width_) + column]; }
  void Reserve(size_t rows) { cells_.reserve(rows * width_); }

  size_t rows() const { return rows_; }
  size_t width() const { return width_; }
  int key_column() const { return key_column_; }
  size_t heap_bytes() const { return heap_bytes_; }
  size_t memory_bytes() const;

  RowBlock EmptyCopy() const { return {width_, bytes_columns_, key_column_}; }
  ColumnData Extract(size_t column) const;
  // How many rows share a key, which in a table of snapshots is the distance between two rows about the same thing.
  size_t Period() const;

 private:
  size_t width_;
  uint64_t bytes_columns_;
  int key_column_;
  size_t rows_ = 0;
  size_t heap_bytes_ = 0;
  std::vector<Cell> cells_;
  std::vector<std::string> heaps_;
};

}  // namespace fleetprof
