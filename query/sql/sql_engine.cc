#include "query/sql/sql_engine.h"

#include <protozero/pbf_writer.hpp>

#include <set>

#include "proto/support/text.h"
#include "query/sql/cells.h"
#include "query/sql/sample_table.h"
#include "query/sql/shard_table.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

// For all queries together. Large sorts spill to temporary files long before.
constexpr sqlite3_int64 kHeapLimitBytes = sqlite3_int64{1} << 30;

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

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

}  // namespace

class SqlEngine::Connection {
 public:
  Connection(const SqlEngine& engine, PartReader* part)
      : engine_(engine), deadline_(SteadyNow() + engine.limits_.time) {
    host_.make_table = [&schema = engine.schema_, part](std::string_view name) {
      const auto table = std::ranges::find(schema.tables, name, &Table::name);
      return table == schema.tables.end() ? MakeSampleTable(part) : MakeShardTable(**table, part);
    };
    FP_CHECK(sqlite3_open_v2(":memory:", &db_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) == SQLITE_OK);
    RegisterModule(db_, host_);
  }
  ~Connection() { sqlite3_close(db_); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  std::string CreateImage() {
    std::string script = fmt::format("CREATE VIRTUAL TABLE {} USING fleetprof;", kTrackSampleTable);
    for (const Table* table : engine_.schema_.tables)
      script += fmt::format("CREATE VIRTUAL TABLE {} USING fleetprof;", table->name());
    for (const View& view : engine_.schema_.views)
      script += fmt::format("CREATE VIEW {} AS {};", view.name, view.select);
    if (sqlite3_exec(db_, script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      FailCheck(sqlite3_errmsg(db_), __FILE__, __LINE__);
    sqlite3_int64 size = 0;
    const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> image(sqlite3_serialize(db_, "main", &size, 0),
                                                                        &sqlite3_free);
    return {reinterpret_cast<const char*>(image.get()), static_cast<size_t>(size)};
  }

  absl::StatusOr<Statement> Prepare(std::string_view sql) {
    FP_RETURN_IF_ERROR(LoadImage());
    if (sql.starts_with("\xEF\xBB\xBF")) sql.remove_prefix(3);
    Statement only(nullptr, &sqlite3_finalize);
    if (sql.find('\0') != std::string_view::npos) return absl::InvalidArgumentError("the query contains a NUL");
    for (const char* rest = sql.data(); rest != sql.data() + sql.size();) {
      sqlite3_stmt* prepared = nullptr;
      if (sqlite3_prepare_v2(db_, rest, static_cast<int>(sql.data() + sql.size() - rest), &prepared, &rest) !=
          SQLITE_OK)
        return Failure();
      Statement statement(prepared, &sqlite3_finalize);
      if (statement && only) return absl::InvalidArgumentError("give one statement at a time");
      if (statement) only = std::move(statement);
    }
    if (!only) return absl::InvalidArgumentError("the query is empty");
    if (sqlite3_stmt_readonly(only.get()) == 0) return Forbidden();
    return only;
  }

  absl::StatusOr<pb::SqlResult> Run(std::string_view sql) {
    FP_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
    pb::SqlResult result;
    const int columns = sqlite3_column_count(statement.get());
    for (int i = 0; i < columns; ++i) result.add_columns(ValidUtf8(sqlite3_column_name(statement.get(), i)));
    protozero::pbf_writer cells(*result.mutable_cells());
    for (int step = 0; (step = sqlite3_step(statement.get())) != SQLITE_DONE;) {
      if (step != SQLITE_ROW) return Failure();
      for (int i = 0; i < columns; ++i) AppendCell(statement.get(), i, cells);
      if (result.cells().size() > engine_.limits_.result_bytes) {
        return Error(Code::kResourceExhausted, "the result is over {}; select less, or add a LIMIT",
                     FormatBytes(engine_.limits_.result_bytes));
      }
    }
    for (const View& view : engine_.schema_.views) {
      if (view.never_filled && names_read_.contains(view.name)) {
        result.add_warnings(
            fmt::format("fleetprof never fills {}; it exists so that SmartPerf's queries compile", view.name));
      }
    }
    return result;
  }

 private:
  static absl::Status Forbidden() {
    return absl::InvalidArgumentError("SQL is read-only here: only queries are allowed");
  }

  absl::Status LoadImage() {
    // With READONLY, SQLite neither changes nor frees the image.
    auto* image = reinterpret_cast<unsigned char*>(const_cast<char*>(engine_.image_.data()));
    const auto size = std::ssize(engine_.image_);
    if (sqlite3_deserialize(db_, "main", image, size, size, SQLITE_DESERIALIZE_READONLY) != SQLITE_OK) return Failure();
    sqlite3_limit(db_, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(db_, &Authorise, this);
    constexpr int kStepsBetweenChecks = 2000;
    sqlite3_progress_handler(
        db_, kStepsBetweenChecks, [](void* deadline) { return SteadyNow() > *static_cast<Nanos*>(deadline) ? 1 : 0; },
        &deadline_);
    return absl::OkStatus();
  }

  static int Authorise(void* self, int action, const char* first, const char* second, const char* /*database*/,
                       const char* view) {
    const auto is = [](const char* text, const char* wanted) { return sqlite3_stricmp(text, wanted) == 0; };
    for (const char* name : {view, action == SQLITE_READ ? first : nullptr}) {
      if (name == nullptr) continue;
      std::string lower = name;
      std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
      static_cast<Connection*>(self)->names_read_.insert(std::move(lower));
    }
    switch (action) {
      case SQLITE_SELECT:
      case SQLITE_READ:
      case SQLITE_RECURSIVE: return SQLITE_OK;
      // Debian's build has this function, which deals in pointers.
      case SQLITE_FUNCTION: return is(second, "fts3_tokenizer") ? SQLITE_DENY : SQLITE_OK;
      case SQLITE_PRAGMA:
        return is(first, "table_info") || is(first, "table_xinfo") || is(first, "table_list") ? SQLITE_OK : SQLITE_DENY;
      // Asked, though never done, whenever a virtual table is first used.
      case SQLITE_UPDATE: return is(first, "sqlite_master") ? SQLITE_OK : SQLITE_DENY;
      default: return SQLITE_DENY;
    }
  }

  absl::Status Failure() const {
    FP_RETURN_IF_ERROR(host_.failure);
    switch (sqlite3_errcode(db_)) {
      case SQLITE_AUTH: return Forbidden();
      case SQLITE_INTERRUPT:
        return Error(Code::kDeadlineExceeded, "the query ran for over {} s", FormatSeconds(engine_.limits_.time));
      case SQLITE_NOMEM:
        return Error(Code::kResourceExhausted, "queries need over {} of memory", FormatBytes(kHeapLimitBytes));
      default: return Error(Code::kInvalidArgument, "SQL: {}", ValidUtf8(sqlite3_errmsg(db_)));
    }
  }

  const SqlEngine& engine_;
  Nanos deadline_;
  ModuleHost host_;
  std::set<std::string> names_read_;
  sqlite3* db_ = nullptr;
};

SqlEngine::SqlEngine(const Schema& schema, SqlLimits limits) : schema_(schema), limits_(limits) {
  sqlite3_hard_heap_limit64(kHeapLimitBytes);
  image_ = Connection(*this, nullptr).CreateImage();
}

absl::StatusOr<pb::SqlResult> SqlEngine::Run(PartReader& part, std::string_view sql) const {
  return Connection(*this, &part).Run(sql);
}

std::vector<std::string> SqlEngine::ColumnsOf(std::string_view name) const {
  Connection connection(*this, nullptr);
  const absl::StatusOr<Statement> statement = connection.Prepare(fmt::format("SELECT * FROM {}", name));
  if (!statement.ok()) FailCheck(MessageOf(statement.status()).c_str(), __FILE__, __LINE__);
  std::vector<std::string> columns(sqlite3_column_count(statement->get()));
  for (int i = 0; i < std::ssize(columns); ++i) columns[i] = sqlite3_column_name(statement->get(), i);
  return columns;
}

}  // namespace fleetprof
