#include "parse/trackers/session_info.h"

#include "proto/version.h"

namespace fleetprof {
namespace {

const Table& MetaTable() {
  static const Table table(
      "meta",
      "parse_tool, tool_version, tool_publish_time and source_type; once the session has ended, "
      "datasize and trace_duration.",
      {Column::Symbol("name", "The fact.").Joined(OnJoin::kKey), Column::Symbol("value", "Its value.")});
  return table;
}

const Table& ConfigTable() {
  static const Table table(
      "trace_config", "Settings that the capture was made with.",
      {Column::Id(), Column::Symbol("trace_source", "Whose setting it is.").Joined(OnJoin::kKey),
       Column::Symbol("key", "The setting.").Joined(OnJoin::kKey), Column::Symbol("value", "Its value.")});
  return table;
}

const Table& SourceTable() {
  static const Table table(
      "datasource_clockid", "The plugins that were decoded.",
      {Column::Id(), Column::Symbol("data_source_name", "The plugin.").Joined(OnJoin::kKey),
       Column::Int("clock_id", "The clock of its first envelope, numbered as in clock_snapshot.")});
  return table;
}

}  // namespace

SessionInfo::SessionInfo(PartWriter& part)
    : part_(part), source_type_row_(AddMeta("source_type", "proto-based-trace")) {
  AddMeta("parse_tool", "fleetprof");
  AddMeta("tool_version", kVersion);
  AddMeta("tool_publish_time", kReleaseDate);
}

void SessionInfo::Declare(Schema& schema) {
  schema.tables.insert(schema.tables.end(), {&MetaTable(), &ConfigTable(), &SourceTable()});
}

RowId SessionInfo::AddMeta(std::string_view name, std::string_view value) {
  const auto [name_symbol, value_symbol] = part_.InternAll(name, value);
  return part_.table(MetaTable()).Append(name_symbol, value_symbol);
}

void SessionInfo::AddConfig(std::string_view source, std::string_view key, std::string_view value) {
  const auto [source_symbol, key_symbol, value_symbol] = part_.InternAll(source, key, value);
  part_.table(ConfigTable()).Append(source_symbol, key_symbol, value_symbol);
}

void SessionInfo::AddSource(std::string_view plugin, Clock clock) {
  part_.table(SourceTable()).Append(part_.Intern(plugin), static_cast<int>(clock));
}

void SessionInfo::NoteTextTrace() {
  part_.table(MetaTable()).Set(source_type_row_, MetaTable().SlotOf("value"), part_.Intern("txt-based-trace").id);
}

void SessionInfo::Finish(uint64_t bytes, const std::optional<TimeRange>& range) {
  AddMeta("datasize", std::to_string(bytes));
  AddMeta("trace_duration", fmt::format("{} s", range ? WrappingSub(range->to, range->from) / kSecond : 0));
}

}  // namespace fleetprof
