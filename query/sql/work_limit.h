// SQLite looks for an interruption only between the steps of a running statement. These two reach the rest: preparing a
// statement, and single calls of functions.
#pragma once

#include <sqlite3.h>

#include <map>
#include <string>

#include "query/sql/watchdog.h"

namespace fleetprof {

// While it lives, SQLite's allocations on its thread fail once the watchdog has, or once they add up to over
// `max_bytes`, freed or not. Nearly all long work allocates. They may nest.
class WorkLimit {
 public:
  // Call before any other use of SQLite. Thread-safe.
  static void Install();

  explicit WorkLimit(const Watchdog& watchdog, uint64_t max_bytes = UINT64_MAX);
  ~WorkLimit();
  WorkLimit(const WorkLimit&) = delete;
  WorkLimit& operator=(const WorkLimit&) = delete;

  bool is_over_bytes() const { return bytes_ > max_bytes_; }

 private:
  static bool Allows(int bytes);

  const Watchdog& watchdog_;
  const uint64_t max_bytes_;
  WorkLimit* const outer_;
  uint64_t bytes_ = 0;
  uint64_t next_check_ = 0;
};

// Stands before the functions whose time grows with the product of their arguments' lengths, and refuses calls that
// would take more than a few seconds. For one thread at a time; it must outlive the connection's statements.
class SearchGuard {
 public:
  // The watchdog must outlive it.
  explicit SearchGuard(const Watchdog& watchdog) : watchdog_(watchdog) {}
  ~SearchGuard();
  SearchGuard(const SearchGuard&) = delete;
  SearchGuard& operator=(const SearchGuard&) = delete;

  bool AddTo(sqlite3* db);

 private:
  struct Function {
    SearchGuard* guard;
    std::string name;
    // Calls SQLite's own on `plain_`, since ours hides it.
    sqlite3_stmt* builtin = nullptr;
  };

  static void Call(sqlite3_context* call, int count, sqlite3_value** values);
  void CallBuiltin(Function& function, sqlite3_context* call, int count, sqlite3_value** values);

  const Watchdog& watchdog_;
  // By name and number of arguments.
  std::map<std::pair<std::string, int>, Function> functions_;
  sqlite3* plain_ = nullptr;
};

}  // namespace fleetprof
