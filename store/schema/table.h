// A table is declared once, with these types. Its storage, its SQL and docs/tables.md follow from the declaration.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetprof {

class Table;
struct FleetRows;

enum class ColumnType : uint8_t { kInt, kReal, kSymbol, kText, kBlob };

// A session that was sealed and went on is read as one. The rows of its parts follow each other, but in a table with a
// column that is not kLatest, a later part's row is merged into an earlier part's that is about the same thing.
enum class OnJoin : uint8_t {
  // The rows must have the same value,
  kKey,
  // or the same unless one is NULL,
  kMustAgree,
  // or the earlier one must have none.
  kEnds,
  // What the merged row has, of the values that are not NULL.
  kLatest,
  kLeast,
  kGreatest,
  kSum,
};

struct Column {
  enum class Source : uint8_t { kStored, kRowId, kLookup };

  std::string name;
  std::string doc;
  ColumnType type = ColumnType::kInt;
  Source source = Source::kStored;
  // Shards record this column's range, so that queries can skip them. It is never NULL and never patched.
  bool is_time = false;
  // Left out of SELECT * and of the docs.
  bool hidden = false;
  // SQL knows it as `_name`, since under its own name it would make SmartPerf's joins ambiguous.
  bool is_internal = false;
  // For lookups: the value is `target_column` in the row of `target` whose id is this row's `key_column`.
  std::string key_column;
  const Table* target = nullptr;
  std::string target_column;

  // For a duration that mostly lasts until the next row with the same value in this column. Only a hint for storage.
  std::string owner_column;

  OnJoin join = OnJoin::kLatest;
  // For an id that means something only within its part: that of a row of this table, or the number in that column of
  // it. With a condition, only in the rows where the named column has that value.
  const Table& (*refers_to)() = nullptr;
  std::string numbered_by;
  std::optional<std::pair<std::string, int64_t>> condition;

  Column To(const Table& (*table)(), std::string column = "") &&;
  Column Where(std::string column, int64_t value) &&;
  Column Joined(OnJoin rule) &&;

  static Column Id(std::string name = "id", std::string doc = "Row number, from 0.");
  static Column Time(std::string name = "ts", std::string doc = "Boot time, ns.");
  static Column Int(std::string name, std::string doc);
  static Column Duration(std::string name, std::string owner_column, std::string doc);
  static Column Real(std::string name, std::string doc);
  // Text that repeats. The cell is a data_dict id; SQL shows the text.
  static Column Symbol(std::string name, std::string doc);
  // Text that rarely repeats, stored in the shard.
  static Column Text(std::string name, std::string doc);
  static Column Blob(std::string name, std::string doc);
  // Joined on read, for facts that are known only after the row was written.
  static Column Lookup(std::string name, std::string key_column, const Table& target, std::string target_column,
                       std::string doc);
  static Column Hidden(Column column);
  static Column Internal(Column column);
};

// Immutable, and meant to live in a function-local static. Stored shards know a table by its name and a column by its
// position among the stored ones: add new ones at the end, where older shards read as NULL. A name that starts with _
// marks a table that only serves views and lookups.
class Table {
 public:
  static constexpr size_t kMaxStoredColumns = 32;

  Table(std::string name, std::string doc, std::vector<Column> columns);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  const std::string& name() const { return name_; }
  const std::string& doc() const { return doc_; }
  const std::vector<Column>& columns() const { return columns_; }
  bool is_internal() const { return name_.starts_with('_'); }
  // The name under which a session's metadata counts its rows: none for a table that starts with two underscores, and
  // for one that starts with one, the view that shows its rows one for one.
  std::string listed_as() const { return name_.starts_with("__") ? "" : name_.substr(is_internal() ? 1 : 0); }

  // The column must exist.
  size_t IndexOf(std::string_view column) const;
  // The position among the stored columns.
  size_t SlotOf(size_t index) const { return slots_[index]; }
  size_t SlotOf(std::string_view column) const { return SlotOf(IndexOf(column)); }
  const std::vector<ColumnType>& stored_types() const { return stored_types_; }
  // -1 if there is none.
  int time_slot() const { return time_slot_; }

 private:
  std::string name_;
  std::string doc_;
  std::vector<Column> columns_;
  std::vector<size_t> slots_;
  std::vector<ColumnType> stored_types_;
  int time_slot_ = -1;
};

struct View {
  std::string name;
  std::string doc;
  std::string select;
  // Set on a view that exists only so that other tools' queries compile. Reading it earns a warning.
  bool never_filled = false;
  // Set on one that calls fleetprof's own SQL functions, and so only repeats other tables.
  bool uses_own_functions = false;
};

inline constexpr std::string_view kInRange = "BETWEEN range_from() AND range_to()";

// Queries that find stacks within range_from() and range_to().
struct StackSource {
  // Gives type and unit.
  std::string types;
  // Gives type, pid, process, stack and value; or without `frames`, slices that nest by time: type, pid, process,
  // owner, begin_ts, end_ts, name, and ts and dur as they were before the range cut them.
  std::string samples;
  // Gives stack, name and file, each stack's outermost frame first; and may go on with build id, address, and whether
  // it has a name of its own.
  std::string frames;
  // If there is one, it gives the types that their files want shown first.
  std::string default_types;
  // Whether it may have kSnapshotTypes. Then `samples` gives ts too.
  bool has_snapshots = false;
};

// Everything that SQL can see. The store and the query service are handed one, and so know no plugin.
struct Schema {
  std::vector<const Table*> tables;
  std::vector<View> views;
  std::vector<StackSource> stacks;
  std::vector<const FleetRows*> fleet_rows;
};

}  // namespace fleetprof
