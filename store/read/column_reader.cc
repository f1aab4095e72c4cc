#include "store/read/column_reader.h"

#include "store/schema/core_tables.h"

namespace fleetprof {

ColumnReader::ColumnReader(PartReader& part, const Table& table, size_t index)
    : table_(part.table(table)), type_(table.columns()[index].type) {
  const Column& column = table.columns()[index];
  is_row_id_ = column.source == Column::Source::kRowId;
  if (column.source == Column::Source::kLookup) {
    FP_CHECK(table.columns()[table.IndexOf(column.key_column)].source == Column::Source::kStored);
    slot_ = table.SlotOf(column.key_column);
    next_ = std::make_unique<ColumnReader>(part, *column.target, column.target_column);
    return;
  }
  slot_ = table.SlotOf(index);
  if (type_ == ColumnType::kSymbol) next_ = std::make_unique<ColumnReader>(part, DictionaryTable(), "data");
}

bool ColumnReader::Load(RowId row) {
  if (row < 0 || row >= table_.rows() || !status_.ok()) return false;
  const size_t shard = table_.ShardOf(row);
  absl::StatusOr<ColumnPtr> column = table_.Read(shard, slot_);
  status_ = column.status();
  if (!column.ok()) return false;
  column_ = *std::move(column);
  begin_ = table_.first_row(shard);
  end_ = table_.first_row(shard + 1);
  return true;
}

}  // namespace fleetprof
