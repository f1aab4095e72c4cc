#include "query/sql/schema_docs.h"

#include <fmt/format.h>

#include <algorithm>

#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

std::string DocumentTable(const TableDoc& table) {
  constexpr std::array<std::string_view, 5> kTypeNames = {"int", "real", "text", "text", "blob"};
  std::string text = table.doc + "\n\n| Column | Type | Meaning |\n|---|---|---|\n";
  for (const Column& column : table.columns)
    text += fmt::format("| {} | {} | {} |\n", column.name, kTypeNames[static_cast<size_t>(column.type)], column.doc);
  return text;
}

}  // namespace

std::vector<TableDoc> ListTables(const SqlEngine& engine) {
  std::vector<TableDoc> tables;
  const auto add_view = [&](const View& view) {
    TableDoc& table =
        tables.emplace_back(TableDoc{view.name, view.doc, {}, true, view.never_filled, view.uses_own_functions});
    for (std::string& name : engine.ColumnsOf(view.name)) table.columns.push_back({std::move(name)});
  };
  add_view({kTrackSampleTable,
            "The samples of every track. dur runs to the track's next sample; NULL on the last, and where the clock "
            "went back."});
  std::ranges::for_each(engine.schema().views, add_view);
  for (const Table* table : engine.schema().tables) {
    if (table->is_internal()) continue;
    std::erase_if(tables.emplace_back(TableDoc{table->name(), table->doc(), table->columns()}).columns,
                  [](const Column& column) { return column.hidden; });
  }
  std::ranges::sort(tables, {}, &TableDoc::name);
  return tables;
}

std::string DocumentSchema(const SqlEngine& engine) {
  std::string text;
  std::vector<std::string> never_filled;
  for (const TableDoc& table : ListTables(engine)) {
    if (table.never_filled) {
      never_filled.push_back(table.name);
    } else if (table.is_view) {
      text += fmt::format("### {}\n\n{}\n\nColumns: {}.\n\n", table.name, table.doc,
                          fmt::join(engine.ColumnsOf(table.name), ", "));
    } else {
      text += fmt::format("### {}\n\n{}\n", table.name, DocumentTable(table));
    }
  }
  if (never_filled.empty()) return text;
  return text + fmt::format(
                    "## Never filled\n\nThese have SmartPerf's columns, so that its queries compile. A query that "
                    "reads one gets a warning.\n\n{}.\n\n",
                    fmt::join(never_filled, ", "));
}

}  // namespace fleetprof
