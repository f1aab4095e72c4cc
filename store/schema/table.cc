#include "store/schema/table.h"

#include <algorithm>

#include "base/status.h"

namespace fleetprof {
namespace {

Column Stored(ColumnType type, std::string name, std::string doc) {
  return {.name = std::move(name), .doc = std::move(doc), .type = type};
}

}  // namespace

Column Column::Id(std::string name, std::string doc) {
  return {.name = std::move(name), .doc = std::move(doc), .source = Source::kRowId};
}
Column Column::Time(std::string name, std::string doc) {
  return {.name = std::move(name), .doc = std::move(doc), .is_time = true};
}
Column Column::Int(std::string name, std::string doc) {
  return Stored(ColumnType::kInt, std::move(name), std::move(doc));
}
Column Column::Duration(std::string name, std::string owner_column, std::string doc) {
  return {.name = std::move(name), .doc = std::move(doc), .owner_column = std::move(owner_column)};
}
Column Column::Real(std::string name, std::string doc) {
  return Stored(ColumnType::kReal, std::move(name), std::move(doc));
}
Column Column::Symbol(std::string name, std::string doc) {
  return Stored(ColumnType::kSymbol, std::move(name), std::move(doc));
}
Column Column::Text(std::string name, std::string doc) {
  return Stored(ColumnType::kText, std::move(name), std::move(doc));
}
Column Column::Blob(std::string name, std::string doc) {
  return Stored(ColumnType::kBlob, std::move(name), std::move(doc));
}

Column Column::Lookup(std::string name, std::string key_column, const Table& target, std::string target_column,
                      std::string doc) {
  const ColumnType type = target.columns()[target.IndexOf(target_column)].type;
  return {.name = std::move(name),
          .doc = std::move(doc),
          .type = type,
          .source = Source::kLookup,
          .key_column = std::move(key_column),
          .target = &target,
          .target_column = std::move(target_column)};
}

Column Column::Hidden(Column column) {
  column.hidden = true;
  return column;
}

Column Column::To(const Table& (*table)(), std::string column) && {
  refers_to = table;
  numbered_by = std::move(column);
  return std::move(*this);
}

Column Column::Where(std::string column, int64_t value) && {
  condition.emplace(std::move(column), value);
  return std::move(*this);
}

Column Column::Joined(OnJoin rule) && {
  join = rule;
  return std::move(*this);
}

Column Column::Internal(Column column) {
  column.is_internal = true;
  return Hidden(std::move(column));
}

Table::Table(std::string name, std::string doc, std::vector<Column> columns)
    : name_(std::move(name)), doc_(std::move(doc)), columns_(std::move(columns)) {
  for (const Column& column : columns_) {
    slots_.push_back(stored_types_.size());
    if (column.is_time) time_slot_ = static_cast<int>(stored_types_.size());
    if (column.source == Column::Source::kStored) stored_types_.push_back(column.type);
  }
  FP_CHECK(!stored_types_.empty() && stored_types_.size() <= kMaxStoredColumns);
}

size_t Table::IndexOf(std::string_view column) const {
  const auto found = std::find_if(columns_.begin(), columns_.end(), [&](const Column& c) { return c.name == column; });
  FP_CHECK(found != columns_.end());
  return found - columns_.begin();
}

}  // namespace fleetprof
