#include "query/sql/schema_docs.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

std::string DocumentTable(const Table& table) {
  constexpr std::array<std::string_view, 5> kTypeNames = {"int", "real", "text", "text", "blob"};
  std::string text = table.doc() + "\n\n| Column | Type | Meaning |\n|---|---|---|\n";
  for (const Column& column : table.columns()) {
    if (!column.hidden)
      text += fmt::format("| {} | {} | {} |\n", column.name, kTypeNames[static_cast<size_t>(column.type)], column.doc);
  }
  return text;
}

}  // namespace

std::string DocumentSchema(const SqlEngine& engine) {
  std::map<std::string, std::string> sections;
  std::set<std::string> never_filled;
  const auto add_view = [&](const std::string& name, std::string_view doc) {
    sections[name] = fmt::format("{}\n\nColumns: {}.\n", doc, fmt::join(engine.ColumnsOf(name), ", "));
  };
  add_view(kTrackSampleTable,
           "The samples of every track. dur runs to the track's next sample; NULL on the last, and where the clock "
           "went back.");
  for (const Table* table : engine.schema().tables) {
    if (!table->is_internal()) sections[table->name()] = DocumentTable(*table);
  }
  for (const View& view : engine.schema().views) {
    if (view.never_filled) {
      never_filled.insert(view.name);
    } else {
      add_view(view.name, view.doc);
    }
  }
  std::string text;
  for (const auto& [name, section] : sections) text += fmt::format("### {}\n\n{}\n", name, section);
  if (never_filled.empty()) return text;
  return text + fmt::format(
                    "## Never filled\n\nThese have SmartPerf's columns, so that its queries compile. A query that "
                    "reads one gets a warning.\n\n{}.\n\n",
                    fmt::join(never_filled, ", "));
}

}  // namespace fleetprof
