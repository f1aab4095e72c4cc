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
// The names of the rows of `frames` with this row's callchain_id, by their depth.
Field StackField(const Table& table, const Table& frames, Field name);

struct FleetRows {
  std::string_view fleet_table;
  // Gives a row for each of its own, and from its time column their time, utc and ts.
  const Table& table;
  // By column; the others are NULL. `dur`, in ns, also gives duration.
  std::map<std::string_view, Field> fields;
  // If there is one, rows where it is NULL are left out.
  Field condition;
};

}  // namespace fleetprof
