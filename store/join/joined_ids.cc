#include "store/join/joined_ids.h"

#include "base/big_endian.h"
#include "base/text_map.h"
#include "store/read/column_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

// Gathers the rows of one table, part by part.
class RowMerger {
 public:
  explicit RowMerger(const Table& table) : rules_(StoredColumns(table)), columns_(rules_.size()) {}

  void BeginPart() { is_taken_.assign(rows_, false); }

  // Returns the row's new id.
  RowId Add(const std::vector<ColumnPtr>& shard, size_t row, std::string key) {
    for (size_t slot = 0; slot < rules_.size(); ++slot) {
      const Cell cell = shard[slot]->cells[row];
      if (rules_[slot]->join != OnJoin::kKey) continue;
      key += shard[slot]->has_bytes && cell != kNull ? std::string(shard[slot]->BytesOf(cell)) : BigEndian(cell);
    }
    std::vector<RowId>& alike = by_key_[key];
    const auto same = std::find_if(alike.rbegin(), alike.rend(), [&](RowId id) { return Continues(id, shard, row); });
    if (same == alike.rend()) {
      for (size_t slot = 0; slot < rules_.size(); ++slot) columns_[slot].cells.push_back(Keep(*shard[slot], row, slot));
      alike.push_back(rows_);
      return rows_++;
    }
    is_taken_[*same] = true;
    for (size_t slot = 0; slot < rules_.size(); ++slot) {
      Cell& held = columns_[slot].cells[*same];
      if (rules_[slot]->join != OnJoin::kKey) held = Combine(rules_[slot]->join, held, Keep(*shard[slot], row, slot));
    }
    return *same;
  }

  void MoveTo(JoinedIds::Merged& merged) {
    merged.rows = rows_;
    for (ColumnData& column : columns_) merged.columns.push_back(std::make_shared<ColumnData>(std::move(column)));
  }

 private:
  // Two rows of one part are never the same thing.
  bool Continues(RowId id, const std::vector<ColumnPtr>& shard, size_t row) const {
    if (id >= std::ssize(is_taken_) || is_taken_[id]) return false;
    for (size_t slot = 0; slot < rules_.size(); ++slot) {
      const Cell held = columns_[slot].cells[id];
      const Cell next = shard[slot]->cells[row];
      const OnJoin rule = rules_[slot]->join;
      if (held != kNull && (rule == OnJoin::kEnds || (rule == OnJoin::kMustAgree && next != kNull && next != held)))
        return false;
    }
    return true;
  }

  Cell Keep(const ColumnData& from, size_t row, size_t slot) {
    const Cell cell = from.cells[row];
    if (!from.has_bytes || cell == kNull) return cell;
    ColumnData& to = columns_[slot];
    to.has_bytes = true;
    const Cell kept = ColumnData::BytesCell(to.bytes.size(), from.BytesOf(cell).size());
    to.bytes += from.BytesOf(cell);
    return kept;
  }

  static Cell Combine(OnJoin rule, Cell held, Cell next) {
    if (held == kNull || next == kNull) return held == kNull ? next : held;
    if (rule == OnJoin::kSum) return SaturatingAdd(held, next);
    if (rule == OnJoin::kLeast) return std::min(held, next);
    return rule == OnJoin::kGreatest ? std::max(held, next) : next;
  }

  const std::vector<const Column*> rules_;
  std::vector<ColumnData> columns_;
  RowId rows_ = 0;
  TextMap<std::vector<RowId>> by_key_;
  // For the rows of earlier parts.
  std::vector<bool> is_taken_;
};

}  // namespace

std::vector<const Column*> StoredColumns(const Table& table) {
  std::vector<const Column*> stored;
  for (const Column& column : table.columns()) {
    if (column.source == Column::Source::kStored) stored.push_back(&column);
  }
  return stored;
}

bool JoinedIds::IsMerged(const Table& table) {
  return std::ranges::any_of(table.columns(), [](const Column& column) { return column.join != OnJoin::kLatest; });
}

absl::StatusOr<const JoinedIds::Merged*> JoinedIds::Merge(const Table& table) {
  if (merged_.contains(&table)) return &merged_.at(&table);
  Merged merged;
  RowMerger merger(table);
  for (size_t part = 0; part < parts_.size(); ++part) {
    FP_ASSIGN_OR_RETURN(std::vector<std::string> labels,
                        &table == &TrackTable() ? LabelsOfTracks(part) : std::vector<std::string>());
    std::vector<RowId>& ids = merged.ids.emplace_back();
    merger.BeginPart();
    const std::vector<BlockRef>& shards = parts_[part]->table(table).shards();
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      std::vector<ColumnPtr> columns;
      for (const Column* column : StoredColumns(table)) {
        FP_ASSIGN_OR_RETURN(columns.emplace_back(), Read(part, table, shard, *column));
      }
      for (size_t row = 0; row < shards[shard].rows; ++row)
        ids.push_back(merger.Add(columns, row, labels.empty() ? "" : std::move(labels[ids.size()])));
    }
  }
  merger.MoveTo(merged);
  return &(merged_[&table] = std::move(merged));
}

absl::StatusOr<ColumnPtr> JoinedIds::Read(size_t part, const Table& table, size_t shard, const Column& column) {
  const TableReader& own = parts_[part]->table(table);
  FP_ASSIGN_OR_RETURN(ColumnPtr stored, own.Read(shard, table.SlotOf(column.name)));
  if (part == 0 || !IsRenumbered(column)) return stored;
  const Table& target = column.refers_to != nullptr ? column.refers_to() : DictionaryTable();
  const std::vector<RowId>* ids = nullptr;
  Cell offset = 0;
  if (column.numbered_by.empty() && IsMerged(target)) {
    FP_ASSIGN_OR_RETURN(const Merged* merged, Merge(target));
    ids = &merged->ids[part];
  } else {
    FP_ASSIGN_OR_RETURN(offset, OffsetOf(part, target, column.numbered_by));
  }
  FP_ASSIGN_OR_RETURN(const ColumnPtr kinds,
                      column.condition ? own.Read(shard, table.SlotOf(column.condition->first)) : ColumnPtr());
  auto renumbered = std::make_shared<ColumnData>(*stored);
  for (size_t row = 0; row < renumbered->cells.size(); ++row) {
    Cell& cell = renumbered->cells[row];
    // Below 0 lie NULL, and SmartPerf's -1 for none.
    if (cell < 0 || (column.condition && kinds->cells[row] != column.condition->second)) continue;
    cell = ids != nullptr && cell < std::ssize(*ids) ? (*ids)[cell] : SaturatingAdd(cell, offset);
  }
  return renumbered;
}

absl::StatusOr<Cell> JoinedIds::OffsetOf(size_t part, const Table& table, const std::string& numbered_by) {
  if (part == 0) return 0;
  const std::tuple key(part, &table, numbered_by);
  if (offsets_.contains(key)) return offsets_.at(key);
  PartReader& before = *parts_[part - 1];
  Cell used = numbered_by.empty() ? before.table(table).rows() : 0;
  // A number may have been given to something that has no rows, such as an empty stack.
  for (const Table* user : schema_.tables) {
    for (const Column& column : user->columns()) {
      if (numbered_by.empty() || column.numbered_by != numbered_by || &column.refers_to() != &table) continue;
      ColumnReader numbers(before, *user, column.name);
      for (RowId row = 0; row < before.table(*user).rows(); ++row)
        used = std::max(used, SaturatingAdd(numbers.Number(row), 1));
      FP_RETURN_IF_ERROR(numbers.status());
    }
  }
  FP_ASSIGN_OR_RETURN(const Cell earlier, OffsetOf(part - 1, table, numbered_by));
  return offsets_[key] = SaturatingAdd(earlier, used);
}

absl::StatusOr<std::vector<std::string>> JoinedIds::LabelsOfTracks(size_t part) {
  PartReader& reader = *parts_[part];
  ColumnReader tracks(reader, TrackLabelTable(), "track_id");
  ColumnReader keys(reader, TrackLabelTable(), "key");
  ColumnReader values(reader, TrackLabelTable(), "value");
  std::vector<std::string> labels(reader.table(TrackTable()).rows());
  for (RowId row = 0; row < reader.table(TrackLabelTable()).rows(); ++row) {
    if (const auto track = static_cast<size_t>(tracks.Number(row)); track < labels.size())
      labels[track] += fmt::format("{}={}\n", keys.Bytes(row).value_or(""), values.Bytes(row).value_or(""));
  }
  FP_RETURN_IF_ERROR(FirstFailureOf({&tracks, &keys, &values}));
  return labels;
}

}  // namespace fleetprof
