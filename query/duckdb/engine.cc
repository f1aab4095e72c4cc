#include "query/duckdb/engine.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <thread>

#include "base/files.h"
#include "query/duckdb/statement_check.h"
#include "store/schema/core_tables.h"

namespace fleetprof::duck {
namespace {

template <typename Object>
void Delete(void* object) {
  delete static_cast<Object*>(object);
}

void BeginCursor(duckdb_init_info info) {
  // DuckDB gives a thread its scan only with the first chunk.
  duckdb_init_set_init_data(info, new std::unique_ptr<Scan::Cursor>(), Delete<std::unique_ptr<Scan::Cursor>>);
}

void FillChunk(duckdb_function_info info, duckdb_data_chunk chunk) {
  auto& cursor = *static_cast<std::unique_ptr<Scan::Cursor>*>(duckdb_function_get_local_init_data(info));
  if (!cursor) cursor = static_cast<Scan*>(duckdb_function_get_init_data(info))->NewCursor();
  duckdb_data_chunk_set_size(chunk, cursor->Fill(chunk));
}

// On one line, and without the copy of the statement that follows its first paragraph.
absl::Status FaultOfQuery(std::string_view message) {
  std::string text(message.substr(0, message.find("\n\n")));
  std::ranges::replace(text, '\n', ' ');
  return absl::InvalidArgumentError("SQL: " + text);
}

absl::Status Ignore(duckdb_data_chunk /*chunk*/) { return absl::OkStatus(); }

}  // namespace

absl::Status Engine::Open() {
  const std::initializer_list<std::pair<const char*, std::string>> settings = {
      {"threads", std::to_string(options_.threads)},
      // It spills at this size, and does not count all that it takes.
      {"memory_limit", fmt::format("{}B", options_.memory_bytes / 4 * 3)},
      {"temp_directory", options_.spill_directory},
      {"max_temp_directory_size", "8GiB"},
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      // Or only one thread would scan.
      {"preserve_insertion_order", "false"},
      // It would turn a list of names into a join, which says nothing of what to skip.
      {"disabled_optimizers", "in_clause"}};
  duckdb_config config = nullptr;
  duckdb_create_config(&config);
  for (const auto& [name, value] : settings) FP_CHECK(duckdb_set_config(config, name, value.c_str()) == DuckDBSuccess);
  char* reason = nullptr;
  const bool is_open = duckdb_open_ext(nullptr, &database_, config, &reason) == DuckDBSuccess;
  duckdb_destroy_config(&config);
  if (!is_open || duckdb_connect(database_, &connection_) != DuckDBSuccess)
    return Error(Code::kInternal, "DuckDB does not open: {}", reason == nullptr ? "" : reason);
  duckdb_add_replacement_scan(database_, OnUnknownTable, this, nullptr);
  for (const FleetTable& table : FleetTables()) FP_RETURN_IF_ERROR(AddTable(table));
  for (const char* sql :
       {"SET TimeZone = 'UTC'", "SET enable_external_access = false", "SET lock_configuration = true"})
    FP_RETURN_IF_ERROR(Execute(sql, Ignore));
  return absl::OkStatus();
}

absl::Status Engine::AddTable(const FleetTable& table) {
  const std::string name = std::string(kScanPrefix).append(table.name);
  const OwnedFunction function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), name.c_str());
  duckdb_table_function_set_extra_info(function.get(), &bindings_.emplace_back(Binding{this, &table}), nullptr);
  duckdb_table_function_set_bind(function.get(), Bind);
  duckdb_table_function_set_init(function.get(), BeginScan);
  duckdb_table_function_set_local_init(function.get(), BeginCursor);
  duckdb_table_function_set_function(function.get(), FillChunk);
  duckdb_table_function_supports_projection_pushdown(function.get(), true);
  FP_CHECK(duckdb_register_table_function(connection_, function.get()) == DuckDBSuccess);
  return Execute(fmt::format("CREATE VIEW {} AS FROM {}()", SqlQuoted(table.name), name), Ignore);
}

void Engine::Bind(duckdb_bind_info info) {
  const FleetTable& table = *static_cast<Binding*>(duckdb_bind_get_extra_info(info))->table;
  for (const FleetColumn& column : table.columns)
    duckdb_bind_add_result_column(info, std::string(column.name).c_str(), MakeType(column.type).get());
  // By source. All that matters is which side of a join is the smaller.
  constexpr std::array<idx_t, 5> kUsualRows = {1000, 10'000, 1'000'000'000, 100'000'000, 1'000'000};
  duckdb_bind_set_cardinality(info, kUsualRows[static_cast<size_t>(table.source)], false);
}

void Engine::BeginScan(duckdb_init_info info) {
  const auto [engine, table] = *static_cast<Binding*>(duckdb_init_get_extra_info(info));
  const auto conditions = engine->conditions_.find(table);
  ScanSpec spec{*table,
                {},
                conditions == engine->conditions_.end() ? Conditions() : conditions->second,
                *engine->supply_,
                engine->options_.threads};
  for (idx_t i = 0; i < duckdb_init_get_column_count(info); ++i) {
    const idx_t index = duckdb_init_get_column_index(info, i);
    if (index < table->columns.size()) spec.columns.push_back(table->columns[index].name);
  }
  constexpr std::array kScans = {ScanListing, ScanListing, ScanSamples, ScanSamples, ScanRows};
  duckdb_init_set_max_threads(info, spec.threads);
  duckdb_init_set_init_data(info, kScans[static_cast<size_t>(table->source)](std::move(spec)).release(), Delete<Scan>);
}

void Engine::OnUnknownTable(duckdb_replacement_scan_info /*info*/, const char* name, void* engine) {
  Engine& self = *static_cast<Engine*>(engine);
  const std::string lower = absl::AsciiStrToLower(name);
  if (lower == kTrackSampleTable || std::ranges::count(self.schema_.tables, lower, &Table::name) != 0 ||
      std::ranges::count(self.schema_.views, lower, &View::name) != 0)
    self.table_of_sessions_ = lower;
}

absl::StatusOr<OwnedStatement> Engine::PrepareStatement(const std::string& sql) {
  duckdb_prepared_statement prepared = nullptr;
  const bool is_prepared = duckdb_prepare(connection_, sql.c_str(), &prepared) == DuckDBSuccess;
  OwnedStatement statement(prepared);
  if (is_prepared) return statement;
  if (table_of_sessions_.empty()) return FaultOfQuery(duckdb_prepare_error(prepared));
  return Error(Code::kInvalidArgument,
               "SQL: only sessions have the table {}; choose one with --session, or run the query on each with "
               "--each-session. `fleetprof tables` lists the fleet's tables first",
               table_of_sessions_);
}

absl::Status Engine::Execute(const std::string& sql, const std::function<absl::Status(duckdb_data_chunk)>& take) {
  FP_ASSIGN_OR_RETURN(const OwnedStatement statement, PrepareStatement(sql));
  duckdb_result result;
  if (duckdb_execute_prepared_streaming(statement.get(), &result) == DuckDBSuccess) {
    while (const OwnedChunk chunk{duckdb_fetch_chunk(result)}) FP_RETURN_IF_ERROR(take(chunk.get()));
  }
  const absl::Cleanup destroy = [&] { duckdb_destroy_result(&result); };
  if (duckdb_result_error(&result) == nullptr) return absl::OkStatus();
  if (duckdb_result_error_type(&result) != DUCKDB_ERROR_OUT_OF_MEMORY)
    return FaultOfQuery(duckdb_result_error(&result));
  return Error(
      Code::kResourceExhausted,
      "the query needs over {} MiB of memory (--sql-memory-mb); narrow it, or use approx_quantile for quantile",
      options_.memory_bytes >> 20);
}

absl::StatusOr<nlohmann::json> Engine::AskForJson(const std::string& sql) {
  nlohmann::json answer;
  FP_RETURN_IF_ERROR(Execute(sql, [&](duckdb_data_chunk chunk) {
    duckdb_string_t& text = *DataOf<duckdb_string_t>(duckdb_data_chunk_get_vector(chunk, 0));
    // A constant that is infinite comes as no JSON.
    answer = nlohmann::json::parse(std::string_view(duckdb_string_t_data(&text), duckdb_string_t_length(text)), nullptr,
                                   false);
    return absl::OkStatus();
  }));
  return answer.is_object() ? answer : nlohmann::json::object();
}

absl::StatusOr<pb::EngineNeeds> Engine::Prepare(const std::string& sql) {
  if (sql.find('\0') != std::string::npos) return absl::InvalidArgumentError("SQL: the query has a NUL byte");
  sql_ = sql;
  // So that now() is the same in the plan that is read and in the one that runs.
  FP_RETURN_IF_ERROR(Execute("BEGIN TRANSACTION READ ONLY", Ignore));
  FP_ASSIGN_OR_RETURN(const nlohmann::json parsed,
                      AskForJson(fmt::format("SELECT json_serialize_sql({})", SqlText(sql))));
  FP_RETURN_IF_ERROR(CheckStatement(parsed));
  FP_ASSIGN_OR_RETURN(const OwnedStatement statement, PrepareStatement(sql));
  if (duckdb_nparams(statement.get()) != 0) return absl::InvalidArgumentError("SQL: a query takes no parameters");
  results_.emplace(statement.get());
  FP_ASSIGN_OR_RETURN(const nlohmann::json planned,
                      AskForJson(fmt::format("SELECT json_serialize_plan({}, optimize := true)", SqlText(sql))));
  if (planned.contains("plans")) {
    conditions_ = FindConditions(planned.at("plans").at(0));
  } else {
    // Not every plan can be written out.
    for (const FleetTable& table : FleetTables()) conditions_[&table] = {};
  }
  pb::EngineNeeds needs;
  needs.set_only_counters(true);
  std::optional<Conditions> any;
  for (const auto& [table, conditions] : conditions_) {
    if (table->source == FleetTable::Source::kRows) needs.set_only_counters(false);
    if (table->source == FleetTable::Source::kDevices) {
      needs.set_devices(true);
    } else {
      (any ? *any : any.emplace(conditions)).Or(conditions);
    }
  }
  if (any) *needs.mutable_sessions() = any->ToSelector();
  return needs;
}

absl::Status Engine::Run(Supply& supply, const RowSink& sink) {
  supply_ = &supply;
  bool has_rows = false;
  FP_RETURN_IF_ERROR(Execute(results_->WithCasts(sql_), [&](duckdb_data_chunk chunk) {
    has_rows |= duckdb_data_chunk_get_size(chunk) != 0;
    return results_->Add(chunk, sink);
  }));
  return has_rows ? absl::OkStatus() : sink(results_->header());
}

absl::Status Engine::WriteParquet(Supply& supply, const std::function<void(std::string_view)>& sink) {
  supply_ = &supply;
  // DuckDB may write only where it spills. Through a pipe, the file takes no room there.
  const std::string path = options_.spill_directory + "/result.parquet";
  FP_RETURN_IF_ERROR(MakePrivateDirectory(options_.spill_directory));
  if (mkfifo(path.c_str(), 0600) != 0) return ErrnoError("create", path);
  std::jthread reader;
  // The reader sees the end once this is closed, even if DuckDB has never opened the pipe.
  const Descriptor holder(open(path.c_str(), O_RDWR | O_CLOEXEC));
  Descriptor pipe(holder ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  if (!pipe) return ErrnoError("open", path);
  reader = std::jthread([&sink, pipe = std::move(pipe)] {
    std::string piece(size_t{64} << 10, '\0');
    for (ssize_t size = 0; (size = read(pipe.get(), piece.data(), piece.size())) > 0;)
      sink(std::string_view(piece).substr(0, size));
  });
  return Execute(fmt::format("COPY (FROM query({})) TO {} (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false)",
                             SqlText(sql_), SqlText(path)),
                 Ignore);
}

}  // namespace fleetprof::duck
