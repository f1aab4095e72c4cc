#include "store/block/block_reader.h"

#include "store/codec/column_codec.h"

namespace fleetprof {

absl::StatusOr<ColumnPtr> BlockDecoder::Decode(const BlockRef& block, size_t column, bool is_sibling) const {
  const ColumnCache::Key key(id(), block.id, column, 0);
  if (ColumnPtr cached = cache().Find(key)) return cached;
  if (column >= block.columns) return cache().Insert(key, ColumnData{.cells = std::vector<Cell>(block.rows, kNull)});
  if (const auto rows = block.unwritten.lock()) return cache().Insert(key, ColumnData::CopyOf(rows->column(column)));

  FP_ASSIGN_OR_RETURN(const std::string value, Load(block.id, column));
  const SiblingReader siblings = [&](size_t other) -> absl::StatusOr<ColumnPtr> {
    if (other >= block.columns) return absl::DataLossError("a column depends on one that its block lacks");
    return Decode(block, other, /*is_sibling=*/true);
  };
  FP_ASSIGN_OR_RETURN(ColumnData decoded, DecodeColumn(value, block.rows, is_sibling ? nullptr : siblings));
  return cache().Insert(key, std::move(decoded));
}

}  // namespace fleetprof
