#include "store/write/table_writer.h"

#include <algorithm>
#include <utility>

namespace fleetprof {
namespace {

uint64_t BytesColumns(const Table& table) {
  uint64_t bits = 0;
  for (size_t slot = 0; slot < table.stored_types().size(); ++slot) {
    const ColumnType type = table.stored_types()[slot];
    if (type == ColumnType::kText || type == ColumnType::kBlob) bits |= uint64_t{1} << slot;
  }
  return bits;
}

}  // namespace

TableWriter::TableWriter(const Table& table, Generation& generation)
    : table_(table),
      generation_(generation),
      head_(table.stored_types().size(), BytesColumns(table), table.time_slot()) {
  for (const ColumnType type : table.stored_types()) signature_ = Signature({type}, signature_);
  for (const Column& column : table.columns()) {
    if (column.owner_column.empty()) continue;
    FP_CHECK(table.time_slot() >= 0);
    durations_ = {table.SlotOf(column.name),
                  {static_cast<size_t>(table.time_slot()), table.SlotOf(column.owner_column)}};
  }
}

size_t TableWriter::head_bytes() const {
  return head_.memory_bytes() + (patches_.capacity() * sizeof(decltype(patches_)::value_type));
}

void TableWriter::Patch(RowId row, size_t slot, Cell value) {
  FP_CHECK(row >= 0 && static_cast<int>(slot) != table_.time_slot());
  patches_[{row, slot}] = value;
  if (patches_.size() == kShardRows) FlushPatches();
}

void TableWriter::Flush() {
  ReplaceHead(head_.EmptyCopy());
  FlushPatches();
}

void TableWriter::ReplaceHead(RowBlock empty) {
  head_start_ = rows();
  RowBlock full = std::exchange(head_, std::move(empty));
  if (full.rows() != 0) layout_.shards.push_back(generation_.Write(std::move(full), durations_));
}

std::pair<RowBlock, uint64_t> TableWriter::SortedPatches() const {
  std::vector<std::array<Cell, kPatchColumns>> sorted;
  sorted.reserve(patches_.size());
  uint64_t columns = 0;
  for (const auto& [place, value] : patches_) {
    sorted.push_back({place.first, static_cast<Cell>(place.second), value});
    columns |= uint64_t{1} << place.second;
  }
  std::sort(sorted.begin(), sorted.end());
  RowBlock block(kPatchColumns, 0, kPatchRow);
  for (const auto& patch : sorted) block.Append(patch);
  return {std::move(block), columns};
}

void TableWriter::FlushPatches() {
  if (patches_.empty()) return;
  auto [block, columns] = SortedPatches();
  layout_.patches.emplace_back(generation_.Write(std::move(block))).patched_columns = columns;
  patches_ = decltype(patches_)();
}

void TableWriter::AddTo(PartLayout& layout) const {
  if (rows() == 0) return;
  TableLayout& copy = layout.tables[table_.name()] = layout_;
  if (head_.rows() != 0) copy.shards.push_back(generation_.Lend(head_.Copy(), layout));
  if (!patches_.empty()) {
    auto [block, columns] = SortedPatches();
    copy.patches.emplace_back(generation_.Lend(std::move(block), layout)).patched_columns = columns;
  }
}

}  // namespace fleetprof
