#include "query/sql/shard_table.h"

#include <algorithm>
#include <array>

#include "base/text_map.h"
#include "store/read/column_reader.h"

namespace fleetprof {
namespace {

// 16 bytes each.
constexpr RowId kMaxIndexedRows = 40'000'000;

// Key and row, sorted. Text is keyed by its hash.
using KeyIndex = std::vector<std::pair<int64_t, RowId>>;

bool IsText(ColumnType type) { return type == ColumnType::kSymbol || type == ColumnType::kText; }

int64_t KeyOfText(std::string_view text) { return static_cast<int64_t>(TextHash()(text) >> 1); }

int64_t KeyAt(ColumnReader& column, RowId row) {
  if (!IsText(column.type())) return column.Number(row);
  const std::optional<std::string_view> text = column.Bytes(row);
  return text ? KeyOfText(*text) : kNull;
}

class ShardTable final : public VirtualTable {
 public:
  ShardTable(const Table& table, PartReader* part, std::optional<TimeRange> range)
      : table_(table), part_(part), searches_(table.columns().size()), indexes_(table.columns().size()) {
    for (int column = 0; range && column < std::ssize(table.columns()); ++column) {
      const std::string& name = table.columns()[column].name;
      if (IsTime(column)) cut_ = {*range, column, cut_.length_column, cut_.end_column};
      if (name == "dur") cut_.length_column = column;
      if (name == "end_ts") cut_.end_column = column;
    }
  }

  std::string Columns() const override {
    constexpr std::array<std::string_view, 5> kTypeNames = {"INT", "REAL", "TEXT", "TEXT", "BLOB"};
    std::string list;
    for (const Column& column : table_.columns()) {
      list += fmt::format("{}\"{}{}\" {}{}", list.empty() ? "" : ", ", column.is_internal ? "_" : "", column.name,
                          kTypeNames[static_cast<size_t>(column.type)], column.hidden ? " HIDDEN" : "");
    }
    return list;
  }

  bool Uses(const Constraint& constraint) const override {
    if (IsId(constraint.column) || IsTime(constraint.column)) return true;
    const ColumnType type = table_.columns()[constraint.column].type;
    return constraint.is_equality() && (type == ColumnType::kInt || IsText(type));
  }

  Estimate Plan(std::span<const Constraint> used) const override {
    double rows = part_ == nullptr ? 1 : static_cast<double>(shards().rows());
    for (const Constraint& constraint : used) {
      if (constraint.is_equality() && IsId(constraint.column)) return {1, 1};
      rows /= constraint.is_equality() ? 10 : 3;
    }
    // Dearer than a lookup by id, so that a join scans its large table and looks up in the small one.
    return {rows, (used.empty() ? rows : 2 * rows) + 4};
  }

  bool IsSortedBy(int column) const override { return IsId(column); }
  std::unique_ptr<Cursor> Open() override { return std::make_unique<ShardCursor>(*this); }

 private:
  class ShardCursor final : public Cursor {
   public:
    explicit ShardCursor(ShardTable& table)
        : table_(table), shards_(table.shards()), columns_(table.table_.columns().size()) {}

    absl::Status Start(std::span<const Constraint> constraints, uint64_t /*used_columns*/) override {
      TimeRange ids{0, shards_.rows() - 1};
      times_ = {};
      time_column_ = key_column_ = -1;
      for (const Constraint& constraint : constraints) {
        if (table_.IsId(constraint.column)) {
          constraint.Narrow(ids);
          continue;
        }
        if (table_.IsTime(constraint.column)) {
          time_column_ = constraint.column;
          constraint.Narrow(times_);
        }
        if (sqlite3_value_type(constraint.value) == SQLITE_NULL) ids = {1, 0};
        if (constraint.is_equality()) OfferKey(constraint);
      }
      row_ = ids.from;
      end_ = ids.to + 1;
      shard_end_ = 0;
      matches_.reset();
      if (end_ <= row_ || end_ - row_ == 1) time_column_ = key_column_ = -1;
      if (key_column_ >= 0) FP_RETURN_IF_ERROR(FindMatches());
      return Settle();
    }

    absl::Status Next() override {
      ++row_;
      return time_column_ < 0 && key_column_ < 0 && table_.cut_.time_column < 0 ? absl::OkStatus() : Settle();
    }

    bool AtEnd() const override { return row_ >= end_; }
    int64_t Row() const override { return row_; }

    absl::Status Get(int index, sqlite3_context* result) override {
      ColumnReader& column = Reader(index);
      if (column.type() == ColumnType::kInt || column.type() == ColumnType::kReal) {
        const Cell cell = column.Number(row_);
        if (cell == kNull) return column.status();
        column.type() == ColumnType::kInt ? sqlite3_result_int64(result, cell)
                                          : sqlite3_result_double(result, RealOf(cell));
        return absl::OkStatus();
      }
      const std::optional<std::string_view> bytes = column.Bytes(row_);
      if (!bytes) return column.status();
      if (column.type() == ColumnType::kBlob) {
        sqlite3_result_blob64(result, bytes->data(), bytes->size(), SQLITE_TRANSIENT);
      } else {
        sqlite3_result_text64(result, bytes->data(), bytes->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
      }
      return absl::OkStatus();
    }

   private:
    ColumnReader& Reader(int index) {
      if (!columns_[index]) columns_[index] = std::make_unique<ColumnReader>(*table_.part_, table_.table_, index);
      return *columns_[index];
    }

    // Of several equalities, the one whose value changes from search to search is the join's; the others are filters.
    void OfferKey(const Constraint& constraint) {
      std::optional<int64_t> key;
      if (!IsText(table_.table_.columns()[constraint.column].type)) {
        key = constraint.Int();
      } else if (const std::optional<std::string_view> text = constraint.Text()) {
        key = KeyOfText(*text);
      }
      if (!key) return;
      Searches& searches = table_.searches_[constraint.column];
      ++searches.count;
      if (std::exchange(searches.last_key, *key) != *key) ++searches.changes;
      if (key_column_ >= 0 && table_.searches_[key_column_].changes >= searches.changes) return;
      key_column_ = constraint.column;
      key_ = *key;
    }

    absl::Status FindMatches() {
      // A few scans cost less than sorting.
      constexpr int64_t kScansBeforeIndex = 4;
      if (table_.searches_[key_column_].count <= kScansBeforeIndex) return absl::OkStatus();
      std::optional<KeyIndex>& index = table_.indexes_[key_column_];
      if (!index) {
        if (shards_.rows() > kMaxIndexedRows) return absl::OkStatus();
        ColumnReader& column = Reader(key_column_);
        index.emplace().reserve(shards_.rows());
        for (RowId row = 0; row < shards_.rows(); ++row) index->emplace_back(KeyAt(column, row), row);
        FP_RETURN_IF_ERROR(column.status());
        std::sort(index->begin(), index->end());
      }
      matches_.emplace(std::lower_bound(index->begin(), index->end(), std::pair(key_, row_)),
                       std::lower_bound(index->begin(), index->end(), std::pair(key_, end_)));
      return absl::OkStatus();
    }

    // Moves on to the first row, from the current one, that may satisfy the constraints.
    absl::Status Settle() {
      for (; row_ < end_; ++row_) {
        if (matches_) {
          row_ = matches_->empty() ? end_ : matches_->front().second;
          if (AtEnd()) break;
          *matches_ = matches_->subspan(1);
        }
        if ((time_column_ >= 0 && !IsInTime()) || !TouchesCut()) continue;
        if (key_column_ < 0 || matches_ || KeyAt(Reader(key_column_), row_) == key_) break;
      }
      for (const int column :
           {time_column_, table_.cut_.time_column, table_.cut_.length_column, table_.cut_.end_column}) {
        if (column >= 0 && columns_[column]) FP_RETURN_IF_ERROR(columns_[column]->status());
      }
      return key_column_ >= 0 ? Reader(key_column_).status() : absl::OkStatus();
    }

    // A row that has not ended lasts for ever.
    bool TouchesCut() {
      const Cut& cut = table_.cut_;
      if (cut.time_column < 0) return true;
      const Nanos start = Reader(cut.time_column).Number(row_);
      if (start >= cut.range.from || (cut.end_column < 0 && cut.length_column < 0)) return cut.range.Holds(start);
      const Cell until = Reader(cut.end_column >= 0 ? cut.end_column : cut.length_column).Number(row_);
      return until == kNull || SaturatingAdd(until, cut.end_column >= 0 ? 0 : start) >= cut.range.from;
    }

    // If the row's whole shard is out of range, it moves to that shard's last row.
    bool IsInTime() {
      if (row_ >= shard_end_) {
        const size_t shard = shards_.ShardOf(row_);
        shard_end_ = shards_.first_row(shard + 1);
        shard_in_time_ = times_.Overlaps(shards_.shards()[shard].key_min, shards_.shards()[shard].key_max);
      }
      if (!shard_in_time_) row_ = shard_end_ - 1;
      return shard_in_time_ && times_.Holds(Reader(time_column_).Number(row_));
    }

    ShardTable& table_;
    const TableReader& shards_;
    std::vector<std::unique_ptr<ColumnReader>> columns_;
    RowId row_ = 0;
    RowId end_ = 0;
    int time_column_ = -1;
    TimeRange times_;
    RowId shard_end_ = 0;
    bool shard_in_time_ = false;
    int key_column_ = -1;
    int64_t key_ = 0;
    // What is left of the key's rows, if an index gave them.
    std::optional<std::span<const KeyIndex::value_type>> matches_;
  };

  // The rows that the query sees. Without a time column, all.
  struct Cut {
    TimeRange range;
    int time_column = -1;
    int length_column = -1;
    int end_column = -1;
  };

  struct Searches {
    int64_t count = 0;
    int64_t changes = 0;
    int64_t last_key = kNull;
  };

  bool IsId(int column) const { return column < 0 || table_.columns()[column].source == Column::Source::kRowId; }
  bool IsTime(int column) const { return table_.columns()[column].is_time; }
  const TableReader& shards() const { return part_->table(table_); }

  const Table& table_;
  PartReader* const part_;
  Cut cut_;
  std::vector<Searches> searches_;
  std::vector<std::optional<KeyIndex>> indexes_;
};

}  // namespace

std::unique_ptr<VirtualTable> MakeShardTable(const Table& table, PartReader* part, std::optional<TimeRange> range) {
  return std::make_unique<ShardTable>(table, part, range);
}

}  // namespace fleetprof
