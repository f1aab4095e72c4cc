// What the ids of a session's parts become when the parts are read as one.
#pragma once

#include <map>
#include <vector>

#include "store/join/joined_part.h"

namespace fleetprof {

// For one thread. The schema and the parts must outlive it.
class JoinedIds {
 public:
  // A table whose rows are merged; see OnJoin.
  struct Merged {
    // By slot.
    std::vector<ColumnPtr> columns;
    RowId rows = 0;
    // By part, and by its own rows.
    std::vector<std::vector<RowId>> ids;
  };

  JoinedIds(const Schema& schema, const PartReaders& parts) : schema_(schema), parts_(parts) {}

  static bool IsMerged(const Table& table);
  absl::StatusOr<const Merged*> Merge(const Table& table);

  // Whether the column's cells may be other than its part's.
  static bool IsRenumbered(const Column& column) {
    return column.refers_to != nullptr || column.type == ColumnType::kSymbol;
  }
  // A stored column of a part's shard, with the session's ids.
  absl::StatusOr<ColumnPtr> Read(size_t part, const Table& table, size_t shard, const Column& column);

 private:
  // What the earlier parts have used up.
  absl::StatusOr<Cell> OffsetOf(size_t part, const Table& table, const std::string& numbered_by);
  // By track, its labels as a key.
  absl::StatusOr<std::vector<std::string>> LabelsOfTracks(size_t part);

  const Schema& schema_;
  const PartReaders& parts_;
  std::map<const Table*, Merged> merged_;
  std::map<std::tuple<size_t, const Table*, std::string>, Cell> offsets_;
};

// In order of their slots.
std::vector<const Column*> StoredColumns(const Table& table);

}  // namespace fleetprof
