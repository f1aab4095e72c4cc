// Gives DuckDB the rows of the fleet tables, a chunk at a time, on all its threads.
#pragma once

#include "query/duckdb/supply.h"
#include "query/duckdb/vectors.h"

namespace fleetprof::duck {

// What it refers to outlives the scan.
struct ScanSpec {
  const FleetTable& table;
  // The names of the chunks' columns.
  std::vector<std::string_view> columns;
  Conditions conditions;
  Supply& supply;
  size_t threads;
};

// One pass over one table. Thread-safe.
class Scan {
 public:
  // One thread's share.
  class Cursor {
   public:
    virtual ~Cursor() = default;
    // Returns how many rows it has put in, and 0 at the end.
    virtual size_t Fill(duckdb_data_chunk chunk) = 0;
  };

  virtual ~Scan() = default;
  virtual std::unique_ptr<Cursor> NewCursor() = 0;
};

std::unique_ptr<Scan> ScanSamples(ScanSpec spec);
std::unique_ptr<Scan> ScanRows(ScanSpec spec);
std::unique_ptr<Scan> ScanListing(ScanSpec spec);

// Nothing unless it is one of the columns that every table has of its session.
inline std::optional<FieldValue> FieldOfSession(std::string_view column, const pb::SessionHeader& session) {
  if (column == "labels") return &session.labels();
  if (column != "device" && column != "session_id") return std::nullopt;
  return std::string_view(column == "device" ? session.device() : session.id());
}

}  // namespace fleetprof::duck
