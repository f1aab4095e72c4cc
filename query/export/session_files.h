// A session as a file for other tools. They read it through SQL, and so wherever it is held.
#pragma once

#include <filesystem>

#include "query/export/result_writer.h"
#include "query/sql/schema_docs.h"

namespace fleetprof {

// Runs a query on the session.
using SessionQuery = std::function<absl::Status(const std::string& sql, const RowSink& sink)>;

// Fills an empty file with SmartPerf's tables, and ours.
absl::Status ExportSqlite(const SessionQuery& query, const std::vector<TableDoc>& tables,
                          const std::filesystem::path& file);

// An object with the columns and rows of each table that has any.
absl::Status ExportJson(const SessionQuery& query, const std::vector<TableDoc>& tables, const ByteSink& sink);

}  // namespace fleetprof
