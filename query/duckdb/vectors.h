// Puts our values into DuckDB's vectors, whose type must fit. What is not UTF-8 becomes U+FFFD.
#pragma once

#include "query/duckdb/handles.h"
#include "query/fleet/tables.h"
#include "store/read/fleet_rows.h"

namespace fleetprof::duck {

OwnedType MakeType(FleetType type);

void Put(duckdb_vector vector, size_t row, const FieldValue& value);
// For all its rows. DuckDB then computes and groups once, and not for each row.
void PutConstant(duckdb_vector vector, const FieldValue& value);

inline int64_t ToMicroseconds(Nanos time) { return FloorTo(time, 1000) / 1000; }
// Whole seconds stay whole.
inline double ToSeconds(Nanos time) {
  const Nanos seconds = time / kSecond;
  return static_cast<double>(seconds) + (static_cast<double>(time % kSecond) / kSecond);
}

}  // namespace fleetprof::duck
