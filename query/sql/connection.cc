#include "query/sql/connection.h"

#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"

namespace fleetprof {
namespace {

// For all queries together. Large sorts spill to temporary files long before.
constexpr sqlite3_int64 kHeapLimitBytes = sqlite3_int64{1} << 30;
// Of a row. It is copied a few times on its way, outside SQLite's heap.
constexpr int kMaxRowBytes = 64 << 20;
// Allocated in all while one statement is prepared. Nested views and CTEs can double it with each level.
constexpr uint64_t kMaxPrepareBytes = uint64_t{64} << 20;
constexpr size_t kRowBatchBytes = size_t{256} << 10;

absl::Status Forbidden() { return absl::InvalidArgumentError("SQL is read-only here: only queries are allowed"); }

absl::Status RowTooLarge() { return Error(Code::kResourceExhausted, "a row is over {} MiB", kMaxRowBytes >> 20); }

void AppendCell(sqlite3_stmt* statement, int column, protozero::pbf_writer& cells) {
  switch (const int type = sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: return cells.add_bool(kNullCell, false);
    case SQLITE_INTEGER: return cells.add_int64(kIntCell, sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: return cells.add_double(kRealCell, sqlite3_column_double(statement, column));
    default:
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      cells.add_bytes(type == SQLITE_TEXT ? kTextCell : kBlobCell, bytes == nullptr ? "" : bytes,
                      sqlite3_column_bytes(statement, column));
  }
}

void BindCell(sqlite3_stmt* statement, int index, const SqlValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    sqlite3_bind_int64(statement, index, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_bind_double(statement, index, *real);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
  } else if (const auto* blob = std::get_if<BlobValue>(&value)) {
    sqlite3_bind_blob64(statement, index, blob->bytes.data(), blob->bytes.size(), SQLITE_STATIC);
  } else {
    sqlite3_bind_null(statement, index);
  }
}

std::vector<std::string> ColumnNames(sqlite3_stmt* statement) {
  std::vector<std::string> names(sqlite3_column_count(statement));
  for (int i = 0; i < std::ssize(names); ++i) names[i] = ValidUtf8(sqlite3_column_name(statement, i));
  return names;
}

}  // namespace

SqlConnection::SqlConnection(const std::string& path, Watchdog watchdog) : watchdog_(std::move(watchdog)) {
  WorkLimit::Install();
  sqlite3_hard_heap_limit64(kHeapLimitBytes);
  if (sqlite3_open_v2(path.c_str(), &db_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK ||
      !searches_.AddTo(db_)) {
    host_.failure = Failure();
    return;
  }
  sqlite3_limit(db_, SQLITE_LIMIT_LENGTH, kMaxRowBytes);
  // One step may go through a whole row.
  constexpr int kStepsBetweenChecks = 200;
  sqlite3_progress_handler(
      db_, kStepsBetweenChecks, [](void* watched) { return static_cast<Watchdog*>(watched)->Check().ok() ? 0 : 1; },
      &watchdog_);
}

absl::Status SqlConnection::Execute(const std::string& script) {
  FP_RETURN_IF_ERROR(host_.failure);
  return sqlite3_exec(db_, script.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK ? absl::OkStatus() : Failure();
}

absl::Status SqlConnection::Insert(std::string_view table, const pb::SqlResult& rows) {
  if (rows.cells().empty()) return absl::OkStatus();
  const std::string sql = fmt::format("INSERT INTO {} VALUES ({})", SqlQuoted(table),
                                      fmt::join(std::vector(rows.columns_size(), '?'), ", "));
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(db_, sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) return Failure();
  const Statement statement(prepared, &sqlite3_finalize);
  return ForEachRow(rows, [&](const SqlRow& row) {
    for (int i = 0; i < std::ssize(row.values); ++i) BindCell(prepared, i + 1, row.values[i]);
    if (sqlite3_step(prepared) != SQLITE_DONE) return Failure();
    sqlite3_reset(prepared);
    return absl::OkStatus();
  });
}

absl::StatusOr<SqlConnection::Statement> SqlConnection::PrepareNext(const char*& rest, const char* end) {
  const WorkLimit limit(watchdog_, kMaxPrepareBytes);
  sqlite3_stmt* prepared = nullptr;
  const int result = sqlite3_prepare_v2(db_, rest, static_cast<int>(end - rest), &prepared, &rest);
  if (result == SQLITE_OK) return Statement(prepared, &sqlite3_finalize);
  if (!limit.is_over_bytes()) return Failure();
  return absl::ResourceExhaustedError("the query is too complex to prepare; use fewer nested CTEs and subqueries");
}

absl::StatusOr<SqlConnection::Statement> SqlConnection::Prepare(std::string_view sql) {
  sqlite3_limit(db_, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_set_authorizer(db_, &Authorise, this);
  if (sql.starts_with("\xEF\xBB\xBF")) sql.remove_prefix(3);
  Statement only(nullptr, &sqlite3_finalize);
  if (sql.find('\0') != std::string_view::npos) return absl::InvalidArgumentError("the query contains a NUL");
  for (const char* rest = sql.data(); rest != sql.data() + sql.size();) {
    FP_ASSIGN_OR_RETURN(Statement statement, PrepareNext(rest, sql.data() + sql.size()));
    if (statement && only) return absl::InvalidArgumentError("give one statement at a time");
    if (statement) only = std::move(statement);
  }
  if (!only) return absl::InvalidArgumentError("the query is empty");
  if (sqlite3_stmt_readonly(only.get()) == 0 || sqlite3_column_count(only.get()) == 0) return Forbidden();
  return only;
}

absl::StatusOr<std::vector<std::string>> SqlConnection::Describe(std::string_view sql) {
  FP_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
  return ColumnNames(statement.get());
}

absl::Status SqlConnection::Query(std::string_view sql, const RowSink& sink) {
  FP_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
  pb::SqlResult batch;
  for (std::string& name : ColumnNames(statement.get())) batch.add_columns(std::move(name));
  protozero::pbf_writer cells(*batch.mutable_cells());
  const WorkLimit limit(watchdog_);
  for (int step = 0; (step = sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (step != SQLITE_ROW) return Failure();
    for (int i = 0; i < batch.columns_size(); ++i) {
      AppendCell(statement.get(), i, cells);
      if (batch.cells().size() > kRowBatchBytes + kMaxRowBytes) return RowTooLarge();
    }
    // Reading a cell may allocate too.
    if (sqlite3_errcode(db_) == SQLITE_NOMEM) return Failure();
    batch.set_rows(batch.rows() + 1);
    if (batch.cells().size() < kRowBatchBytes) continue;
    FP_RETURN_IF_ERROR(sink(batch));
    FP_RETURN_IF_ERROR(watchdog_.Check());
    batch.mutable_cells()->clear();
    batch.set_rows(0);
  }
  return sink(batch);
}

int SqlConnection::Authorise(void* self, int action, const char* first, const char* second, const char* /*database*/,
                             const char* view) {
  const auto is = [](const char* text, const char* wanted) { return sqlite3_stricmp(text, wanted) == 0; };
  for (const char* name : {view, action == SQLITE_READ ? first : nullptr}) {
    if (name == nullptr) continue;
    std::string lower = name;
    std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
    static_cast<SqlConnection*>(self)->names_read_.insert(std::move(lower));
  }
  switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE: return SQLITE_OK;
    // Debian's build has both. One deals in pointers; the other is off only by a default that a build can change.
    case SQLITE_FUNCTION: return is(second, "fts3_tokenizer") || is(second, "load_extension") ? SQLITE_DENY : SQLITE_OK;
    case SQLITE_PRAGMA:
      return is(first, "table_info") || is(first, "table_xinfo") || is(first, "table_list") ? SQLITE_OK : SQLITE_DENY;
    // Asked, though never done, whenever a virtual table is first used.
    case SQLITE_UPDATE: return is(first, "sqlite_master") ? SQLITE_OK : SQLITE_DENY;
    default: return SQLITE_DENY;
  }
}

absl::Status SqlConnection::Failure() const {
  FP_RETURN_IF_ERROR(host_.failure);
  switch (sqlite3_errcode(db_)) {
    case SQLITE_AUTH: return Forbidden();
    case SQLITE_INTERRUPT: return watchdog_.Check();
    case SQLITE_TOOBIG: return RowTooLarge();
    case SQLITE_NOMEM:
      FP_RETURN_IF_ERROR(watchdog_.Check());
      return Error(Code::kResourceExhausted, "queries need over {} of memory", FormatBytes(kHeapLimitBytes));
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: return absl::InternalError("cannot write a temporary file; check the server's TMPDIR");
    case SQLITE_FULL:
      return absl::ResourceExhaustedError("the rows do not fit their temporary file; select fewer, or free some disk");
    default: return Error(Code::kInvalidArgument, "SQL: {}", ValidUtf8(sqlite3_errmsg(db_)));
  }
}

}  // namespace fleetprof
