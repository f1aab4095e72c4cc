#include <fmt/format.h>

#include "query/export/session_files.h"
#include "query/sql/connection.h"

namespace fleetprof {
namespace {

// An open session grows while it is read, so the tables that others refer to come last.
std::vector<std::string> ExportedTables(const std::vector<TableDoc>& tables) {
  constexpr std::array<std::string_view, 5> kReferredTo = {"data_dict", "process", "thread", "track", "args"};
  std::vector<std::string> names;
  for (const TableDoc& table : tables) {
    if (!table.uses_own_functions) names.push_back(table.name);
  }
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
    return std::pair(std::ranges::find(kReferredTo, name), !name.ends_with("_filter"));
  });
  return names;
}

}  // namespace

absl::Status ExportSqlite(const SessionQuery& query, const std::vector<TableDoc>& tables,
                          const std::filesystem::path& file) {
  // The session's queries have the time limit.
  SqlConnection database(file, {.allowed = std::numeric_limits<Nanos>::max()});
  FP_RETURN_IF_ERROR(database.Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN"));
  for (const std::string& name : ExportedTables(tables)) {
    std::vector<std::string> columns;
    FP_RETURN_IF_ERROR(query(
        fmt::format("SELECT name, type FROM pragma_table_info({})", SqlText(name)), RowByRow([&](const SqlRow& row) {
          // NUMERIC would turn a whole real into an integer, which divides differently.
          const bool is_numeric = row.Text(1).starts_with("NUM");
          columns.push_back(fmt::format("{} {}", SqlQuoted(row.Text(0)), is_numeric ? "" : row.Text(1)));
          return absl::OkStatus();
        })));
    if (columns.empty()) return absl::UnavailableError("no worker that answers holds the session");
    FP_RETURN_IF_ERROR(database.Execute(fmt::format("CREATE TABLE {}({})", name, fmt::join(columns, ", "))));
    FP_RETURN_IF_ERROR(query("SELECT * FROM " + name, std::bind_front(&SqlConnection::Insert, &database, name)));
  }
  return database.Execute("COMMIT");
}

absl::Status ExportJson(const SessionQuery& query, const std::vector<TableDoc>& tables, const ByteSink& sink) {
  FP_RETURN_IF_ERROR(sink("{"));
  bool is_first = true;
  for (const std::string& name : ExportedTables(tables)) {
    std::optional<ResultWriter> writer;
    const auto write = [&](const pb::SqlResult& rows) {
      if (rows.rows() == 0) return absl::OkStatus();
      if (writer) return writer->Add(rows);
      FP_RETURN_IF_ERROR(sink(fmt::format("{}\"{}\":", std::exchange(is_first, false) ? "" : ",", name)));
      return writer.emplace(ResultWriter::Format::kJson, sink).Add(rows);
    };
    FP_RETURN_IF_ERROR(query("SELECT * FROM " + name, write));
    if (writer) FP_RETURN_IF_ERROR(writer->Finish([](JsonWriter&) {}));
  }
  return sink("}\n");
}

}  // namespace fleetprof
