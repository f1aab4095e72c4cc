#include "app/flags/command.h"
#include "app/flags/terminal.h"
#include "parse/session/session_schema.h"
#include "parse/trackers/losses.h"
#include "query/fleet/tables.h"
#include "query/sql/schema_docs.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> PrintTables(const Arguments& /*arguments*/) {
  std::string text =
      "# Tables\n\n"
      "`fleetprof tables` prints this page from the declarations in the code.\n\n"
      "## Fleet tables\n\n"
      "What `fleetprof sql` sees, in DuckDB's SQL. Names stand in place of ids, so most questions need no join.\n\n";
  text += DocumentFleetTables();
  text +=
      "## Tables of a session\n\n"
      "What it sees with `--session` or `--each-session`, in SQLite. Names and columns are SmartPerf's wherever it "
      "has\n"
      "the table; times are boot-time nanoseconds.\n\n";
  text += DocumentSchema(SqlEngine(SessionSchema()));
  text +=
      "## Losses\n\nThe names in a session's `losses`, and the reasons of `fleetprof_errors_total`.\n\n| Name | Counts "
      "|\n|---|---|\n";
  for (const Loss* loss : losses::kAll) text += fmt::format("| {} | {} |\n", loss->name, loss->doc);
  FP_RETURN_IF_ERROR(PrintResult(text));
  return Exit::kSuccess;
}

}  // namespace

Command TablesCommand() { return {"tables", "Describe every table and view that SQL can read.", {}, PrintTables}; }

}  // namespace fleetprof
