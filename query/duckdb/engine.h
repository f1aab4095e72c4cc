#pragma once

#include <deque>
#include <optional>

#include "query/duckdb/results.h"
#include "query/duckdb/scan.h"

namespace fleetprof::duck {

struct EngineOptions {
  size_t threads = 1;
  uint64_t memory_bytes = 0;
  std::string spill_directory;
};

// A DuckDB that has the fleet tables and reaches nothing else, for one query. It lasts until its process ends. Failures
// are kInvalidArgument for a faulty or forbidden statement, and kResourceExhausted past a limit.
class Engine {
 public:
  // The schema must outlive it.
  Engine(const Schema& schema, EngineOptions options) : schema_(schema), options_(std::move(options)) {}

  absl::Status Open();
  absl::StatusOr<pb::EngineNeeds> Prepare(const std::string& sql);
  // The sink is called at least once.
  absl::Status Run(Supply& supply, const RowSink& sink);
  // In its place. The sink is called from another thread.
  absl::Status WriteParquet(Supply& supply, const std::function<void(std::string_view)>& sink);

 private:
  struct Binding {
    Engine* engine;
    const FleetTable* table;
  };

  absl::Status AddTable(const FleetTable& table);
  static void Bind(duckdb_bind_info info);
  static void BeginScan(duckdb_init_info info);
  static void OnUnknownTable(duckdb_replacement_scan_info info, const char* name, void* engine);

  absl::StatusOr<OwnedStatement> PrepareStatement(const std::string& sql);
  absl::Status Execute(const std::string& sql, const std::function<absl::Status(duckdb_data_chunk)>& take);
  // For a statement that gives one.
  absl::StatusOr<nlohmann::json> AskForJson(const std::string& sql);

  const Schema& schema_;
  const EngineOptions options_;
  duckdb_database database_ = nullptr;
  duckdb_connection connection_ = nullptr;
  std::deque<Binding> bindings_;
  // The last that the query named and the fleet lacks, if sessions have it.
  std::string table_of_sessions_;
  std::string sql_;
  std::optional<ResultReader> results_;
  std::map<const FleetTable*, Conditions> conditions_;
  Supply* supply_ = nullptr;
};

}  // namespace fleetprof::duck
