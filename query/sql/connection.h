#pragma once

#include <memory>
#include <set>
#include <string>

#include "query/sql/cells.h"
#include "query/sql/virtual_table.h"
#include "query/sql/work_limit.h"

namespace fleetprof {

// A SQLite database, for one thread at a time. Failures are kInvalidArgument for a faulty or forbidden statement,
// kResourceExhausted past a limit of memory or disk, or the watchdog's.
class SqlConnection {
 public:
  // `path` is a file, ":memory:", or empty for a temporary file.
  SqlConnection(const std::string& path, Watchdog watchdog);
  ~SqlConnection() { sqlite3_close(db_); }
  SqlConnection(const SqlConnection&) = delete;
  SqlConnection& operator=(const SqlConnection&) = delete;

  sqlite3* db() const { return db_; }
  ModuleHost& host() { return host_; }

  // For our own statements.
  absl::Status Execute(const std::string& script);
  absl::Status Insert(std::string_view table, const pb::SqlResult& rows);

  // For users' statements. From the first on, the database can only be read.
  absl::StatusOr<std::vector<std::string>> Describe(std::string_view sql);
  absl::Status Query(std::string_view sql, const RowSink& sink);
  // In lower case.
  bool HasRead(const std::string& table) const { return names_read_.contains(table); }

  absl::Status Failure() const;
  // For another user's statements.
  void Renew(Watchdog watchdog) {
    watchdog_ = std::move(watchdog);
    names_read_.clear();
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  absl::StatusOr<Statement> PrepareNext(const char*& rest, const char* end);
  absl::StatusOr<Statement> Prepare(std::string_view sql);
  static int Authorise(void* self, int action, const char* first, const char* second, const char* database,
                       const char* view);

  Watchdog watchdog_;
  SearchGuard searches_{watchdog_};
  ModuleHost host_;
  std::set<std::string> names_read_;
  sqlite3* db_ = nullptr;
};

}  // namespace fleetprof
