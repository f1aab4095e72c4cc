#include "store/join/joined_part.h"

#include <functional>

#include "store/join/joined_ids.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

constexpr size_t kRenumberedBytes = size_t{64} << 20;

// A base, since the cache must be there before BlockReader is.
struct OwnCache {
  ColumnCache own_cache{kRenumberedBytes};
};

class JoinedBlocks final : private OwnCache, public BlockReader {
 public:
  JoinedBlocks(const Schema& schema, PartReaders parts)
      : BlockReader(0, own_cache), parts_(std::move(parts)), ids_(schema, parts_) {}

  const PartReaders& parts() const { return parts_; }

  absl::StatusOr<ColumnPtr> Read(const BlockRef& block, size_t column) const override {
    const ColumnCache::Key key(0, block.id, column, 0);
    if (ColumnPtr cached = cache().Find(key)) return cached;
    FP_ASSIGN_OR_RETURN(ColumnPtr made, makers_[block.id](column));
    return cache().Insert(key, std::move(made));
  }

  absl::StatusOr<TableLayout> AddTable(const Table& table) {
    TableLayout layout;
    if (JoinedIds::IsMerged(table)) {
      FP_CHECK(table.time_slot() < 0);
      FP_ASSIGN_OR_RETURN(const JoinedIds::Merged* merged, ids_.Merge(table));
      std::vector<ColumnPtr> columns = merged->columns;
      if (&table == &TrackTable()) {
        columns[table.SlotOf("track_group")] =
            std::make_shared<ColumnData>(ColumnData{.cells = std::vector<Cell>(merged->rows)});
      }
      const BlockRef all{.columns = static_cast<uint32_t>(columns.size()), .rows = static_cast<uint32_t>(merged->rows)};
      if (all.rows != 0) layout.shards.push_back(Add(all, [columns](size_t slot) { return columns[slot]; }));
      return layout;
    }
    for (size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<BlockRef>& shards = parts_[part]->table(table).shards();
      for (size_t shard = 0; shard < shards.size(); ++shard) {
        layout.shards.push_back(Add(shards[shard], [this, part, &table, shard](size_t slot) {
          return ids_.Read(part, table, shard, *StoredColumns(table)[slot]);
        }));
      }
    }
    return layout;
  }

  TrackChunk AddChunk(size_t part, const TrackChunk& chunk) {
    const BlockReader& own = parts_[part]->blocks();
    BlockRef page{.columns = kPageColumns, .key_max = INT64_MAX};
    for (const BlockRef& each : chunk.pages) page.rows += each.rows;
    return {Add(chunk.frames, [&own, &chunk](size_t column) { return own.Read(chunk.frames, column); }),
            {Add(page, [this, part, &chunk](size_t column) { return ReadPages(part, chunk, column); })}};
  }

 private:
  using Maker = std::function<absl::StatusOr<ColumnPtr>(size_t column)>;

  BlockRef Add(BlockRef block, Maker maker) {
    block.id = makers_.size();
    makers_.push_back(std::move(maker));
    return block;
  }

  // As one page, in order of the new ids.
  absl::StatusOr<ColumnPtr> ReadPages(size_t part, const TrackChunk& chunk, size_t column) {
    FP_CHECK(column == kPageTrack || column == kPageRuns);
    FP_ASSIGN_OR_RETURN(const JoinedIds::Merged* tracks, ids_.Merge(TrackTable()));
    auto page = std::make_shared<ColumnData>(ColumnData{.has_bytes = column == kPageRuns});
    std::vector<std::pair<RowId, Cell>> rows;
    for (const BlockRef& block : chunk.pages) {
      FP_ASSIGN_OR_RETURN(const ColumnPtr ids, parts_[part]->blocks().Read(block, kPageTrack));
      FP_ASSIGN_OR_RETURN(const ColumnPtr wanted, parts_[part]->blocks().Read(block, column));
      for (size_t row = 0; row < block.rows; ++row) {
        if (static_cast<size_t>(ids->cells[row]) >= tracks->ids[part].size())
          return absl::DataLossError("samples belong to no track");
        const RowId id = tracks->ids[part][ids->cells[row]];
        const std::string_view runs = page->has_bytes ? wanted->BytesOf(wanted->cells[row]) : "";
        rows.emplace_back(id, page->has_bytes ? ColumnData::BytesCell(page->bytes.size(), runs.size()) : id);
        page->bytes += runs;
      }
    }
    std::ranges::sort(rows);
    for (const auto& [id, cell] : rows) page->cells.push_back(cell);
    return page;
  }

  const PartReaders parts_;
  JoinedIds ids_;
  // By block.
  std::vector<Maker> makers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PartReader>> JoinParts(const Schema& schema, PartReaders parts) {
  if (parts.size() == 1) return std::move(parts.front());
  const auto blocks = std::make_shared<JoinedBlocks>(schema, std::move(parts));
  PartLayout layout;
  for (const Table* table : schema.tables) {
    FP_ASSIGN_OR_RETURN(layout.tables[table->name()], blocks->AddTable(*table));
  }
  std::vector<TrackChunk>& chunks = layout.groups.emplace_back().chunks;
  for (size_t part = 0; part < blocks->parts().size(); ++part) {
    for (const GroupLayout& group : blocks->parts()[part]->layout().groups) {
      for (const TrackChunk& chunk : group.chunks) chunks.push_back(blocks->AddChunk(part, chunk));
    }
  }
  return std::make_unique<PartReader>(blocks->parts().front()->info(), std::move(layout), blocks);
}

}  // namespace fleetprof
