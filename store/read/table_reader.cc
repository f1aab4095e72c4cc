#include "store/read/table_reader.h"

#include <algorithm>

namespace fleetprof {

TableReader::TableReader(const TableLayout& layout, const BlockReader& blocks)
    : layout_(layout), blocks_(blocks), first_rows_{0} {
  for (const BlockRef& shard : layout.shards) first_rows_.push_back(first_rows_.back() + shard.rows);
}

size_t TableReader::ShardOf(RowId row) const {
  return std::upper_bound(first_rows_.begin(), first_rows_.end(), row) - first_rows_.begin() - 1;
}

absl::StatusOr<ColumnPtr> TableReader::Read(size_t shard, size_t slot) const {
  const BlockRef& block = layout_.shards[shard];
  const auto applies = [&](const BlockRef& patches) {
    return ((patches.patched_columns >> slot) & 1) != 0 && patches.key_max >= first_row(shard) &&
           patches.key_min < first_row(shard + 1);
  };
  const auto newest = std::find_if(layout_.patches.rbegin(), layout_.patches.rend(), applies);
  if (newest == layout_.patches.rend()) return blocks_.Read(block, slot);

  const ColumnCache::Key key(blocks_.id(), block.id, slot, newest->id);
  if (ColumnPtr cached = blocks_.cache().Find(key)) return cached;
  FP_ASSIGN_OR_RETURN(const ColumnPtr written, blocks_.Read(block, slot));
  ColumnData patched = *written;
  for (const BlockRef& patches : layout_.patches) {
    if (applies(patches)) FP_RETURN_IF_ERROR(ApplyPatches(patches, shard, slot, patched));
  }
  return blocks_.cache().Insert(key, std::move(patched));
}

absl::Status TableReader::ApplyPatches(const BlockRef& patches, size_t shard, size_t slot, ColumnData& column) const {
  FP_ASSIGN_OR_RETURN(const ColumnPtr rows, blocks_.Read(patches, kPatchRow));
  FP_ASSIGN_OR_RETURN(const ColumnPtr slots, blocks_.Read(patches, kPatchSlot));
  FP_ASSIGN_OR_RETURN(const ColumnPtr values, blocks_.Read(patches, kPatchValue));
  size_t i = std::lower_bound(rows->cells.begin(), rows->cells.end(), first_row(shard)) - rows->cells.begin();
  for (; i < rows->cells.size() && rows->cells[i] < first_row(shard + 1); ++i) {
    if (rows->cells[i] < first_row(shard)) return absl::DataLossError("a table's patches are out of order");
    if (slots->cells[i] == static_cast<Cell>(slot)) column.cells[rows->cells[i] - first_row(shard)] = values->cells[i];
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
