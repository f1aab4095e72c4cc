#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "store/read/part_reader.h"

namespace fleetprof {

// Reads one declared column by row id, following lookups and symbols. Fastest on rows that lie close together. A row
// that does not exist reads as NULL. So does one that cannot be read: check status() before trusting any result.
class ColumnReader {
 public:
  ColumnReader(PartReader& part, const Table& table, size_t index);
  ColumnReader(PartReader& part, const Table& table, std::string_view name)
      : ColumnReader(part, table, table.IndexOf(name)) {}

  ColumnType type() const { return type_; }

  // For integers and reals.
  Cell Number(RowId row) {
    const Cell cell = Own(row);
    return next_ ? next_->Number(cell) : cell;
  }
  // For symbols, text and blobs. Valid until the next call.
  std::optional<std::string_view> Bytes(RowId row) {
    const Cell cell = Own(row);
    if (cell == kNull) return std::nullopt;
    return next_ ? next_->Bytes(cell) : column_->BytesOf(cell);
  }

  const absl::Status& status() const { return next_ && status_.ok() ? next_->status() : status_; }

 private:
  Cell Own(RowId row) {
    if (is_row_id_) return row;
    if ((row < begin_ || row >= end_) && !Load(row)) return kNull;
    return column_->cells[row - begin_];
  }
  bool Load(RowId row);

  const TableReader& table_;
  ColumnType type_;
  bool is_row_id_ = false;
  size_t slot_ = 0;
  // Resolves this column's cell, which is a row of another table.
  std::unique_ptr<ColumnReader> next_;
  ColumnPtr column_;
  RowId begin_ = 0;
  RowId end_ = 0;
  absl::Status status_;
};

inline absl::Status FirstFailureOf(std::initializer_list<const ColumnReader*> readers) {
  for (const ColumnReader* reader : readers) FP_RETURN_IF_ERROR(reader->status());
  return absl::OkStatus();
}

}  // namespace fleetprof
