#pragma once

#include <vector>

#include "store/block/block_reader.h"
#include "store/schema/table.h"

namespace fleetprof {

// The shards of one table, with their patches applied. The arguments must outlive it.
class TableReader {
 public:
  TableReader(const TableLayout& layout, const BlockReader& blocks);

  RowId rows() const { return first_rows_.back(); }
  const std::vector<BlockRef>& shards() const { return layout_.shards; }
  // For shards().size(), the number of rows.
  RowId first_row(size_t shard) const { return first_rows_[shard]; }
  // The row must exist.
  size_t ShardOf(RowId row) const;

  absl::StatusOr<ColumnPtr> Read(size_t shard, size_t slot) const;

 private:
  absl::Status ApplyPatches(const BlockRef& patches, size_t shard, size_t slot, ColumnData& column) const;

  const TableLayout& layout_;
  const BlockReader& blocks_;
  std::vector<RowId> first_rows_;
};

}  // namespace fleetprof
