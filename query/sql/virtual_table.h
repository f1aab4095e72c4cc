// A C++ face for SQLite's read-only virtual tables.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

// A comparison of a column with a value. SQLite checks every row again, so a cursor may return too many, never too few.
struct Constraint {
  // -1 is the rowid.
  int column = 0;
  int op = 0;
  // Null while planning.
  sqlite3_value* value = nullptr;

  bool is_equality() const { return op == SQLITE_INDEX_CONSTRAINT_EQ; }
  // Nothing if the value is of another type, in which case the constraint is best left to SQLite.
  std::optional<int64_t> Int() const;
  std::optional<std::string_view> Text() const;
  // Shrinks a range of integers to what may satisfy it.
  void Narrow(TimeRange& range) const;
};

class Cursor {
 public:
  virtual ~Cursor() = default;

  // Moves to the first row. `used_columns` has a bit for each column that the query reads.
  virtual absl::Status Start(std::span<const Constraint> constraints, uint64_t used_columns) = 0;
  virtual absl::Status Next() = 0;
  virtual bool AtEnd() const = 0;
  virtual int64_t Row() const = 0;
  virtual absl::Status Get(int column, sqlite3_context* result) = 0;
};

// Lives for one query.
class VirtualTable {
 public:
  struct Estimate {
    double rows = 0;
    double cost = 0;
  };

  virtual ~VirtualTable() = default;

  // The column list of a CREATE TABLE.
  virtual std::string Columns() const = 0;
  virtual bool Uses(const Constraint& constraint) const = 0;
  virtual Estimate Plan(std::span<const Constraint> used) const = 0;
  virtual bool IsSortedBy(int column) const = 0;
  virtual std::unique_ptr<Cursor> Open() = 0;
};

// What the module `fleetprof` needs from a connection. It must outlive the connection.
struct ModuleHost {
  std::function<std::unique_ptr<VirtualTable>(std::string_view name)> make_table;
  // Keeps the failure that ended the query, since SQLite passes on only its text.
  absl::Status failure;
  // Those that SQLite has connected.
  std::set<sqlite3_vtab*> tables;
};

// Between queries: ends every VirtualTable, so that make_table is asked again.
void ForgetTables(ModuleHost& host);

// False if SQLite has no memory left.
[[nodiscard]] bool RegisterModule(sqlite3* db, ModuleHost& host);

}  // namespace fleetprof
