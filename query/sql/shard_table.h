#pragma once

#include "query/sql/virtual_table.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// Shows a declared table to SQLite. Only the columns that a query reads are decoded; ranges of ids and times skip
// shards; and a column that is searched twice gets an index for the rest of the query, so that no join on equality is
// quadratic. `part` is null while the schema is being created.
std::unique_ptr<VirtualTable> MakeShardTable(const Table& table, PartReader* part, std::optional<TimeRange> range);

}  // namespace fleetprof
