// How a plugin's table gives rows to one of the fleet tables, which have names in place of ids.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <variant>

#include "store/read/column_reader.h"

namespace fleetprof {

// The readers of one scan of one part, which must outlive it. Check status() before trusting what they gave.
class ScanColumns {
 public:
  explicit ScanColumns(PartReader& part) : part_(part) {}

  PartReader& part() { return part_; }
  ColumnReader& Open(const Table& table, std::string_view name) { return readers_.emplace_back(part_, table, name); }
  absl::Status status() const;

 private:
  PartReader& part_;
  std::deque<ColumnReader> readers_;
};

// Text may be any bytes. It is valid until the getter's next call.
using FieldValue =
    std::variant<std::monostate, int64_t, double, std::string_view, std::span<const std::string>, const Labels*>;
using FieldGetter = std::function<FieldValue(RowId)>;
using Field = std::function<FieldGetter(ScanColumns&)>;

inline bool IsNull(const FieldValue& value) { return std::holds_alternative<std::monostate>(value); }

// A column; or through those that refer to other tables, as "itid.ipid.pid".
Field FieldOf(const Table& table, const std::string& path);
Field FixedField(std::string_view text);
// `then` where `condition` is not NULL, and otherwise `other`, if there is one.
Field FieldIf(Field condition, Field then, Field other = nullptr);
// NULL where `field` has one of these values.
Field FieldExcept(Field field, std::vector<std::variant<int64_t, std::string_view>> values);
// The names of the rows of `frames` with this row's callchain_id, by their depth.
Field StackField(const Table& table, const Table& frames, Field name);

// How the timeline draws a table's rows. It reads the stored columns that are named here for every row, and fields only
// for a few.
struct LaneRule {
  // Starts the ids of its lanes; empty for a table that is not drawn.
  std::string_view kind;
  // The fields that tell its lanes apart.
  std::vector<std::string_view> owner;
  // One or two integer columns. Rows that agree in them agree in their owner, their depth and `shown`,
  std::vector<std::string_view> keys;
  // unless they have a value in this one.
  std::string_view irregular;
  // The column of their duration, or that of their end. Without either they are instants.
  std::string_view dur;
  std::string_view end;
  // Set if rows of one lane may overlap, and have no field `depth`. They are stacked by their times, as are those with
  // a `track`.
  bool may_overlap = false;
  Field name;
  // If there is one, rows where it is NULL are left out.
  Field shown;
};

struct FleetRows {
  // Empty for rows that only the timeline shows.
  std::string_view fleet_table;
  // Gives a row for each of its own, and from its time column their time, utc and ts.
  const Table& table;
  // By column; the others are NULL. `dur`, in ns, also gives duration.
  std::map<std::string_view, Field> fields;
  // If there is one, rows where it is NULL are left out.
  Field condition;
  LaneRule lanes;
};

}  // namespace fleetprof
