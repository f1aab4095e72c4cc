#include "query/sql/sql_engine.h"

#include "query/sql/connection.h"
#include "query/sql/sample_table.h"
#include "query/sql/shard_table.h"
#include "store/schema/core_tables.h"

namespace fleetprof {

// Sees the schema's tables, with the rows of one part or of none.
class SqlEngine::PartConnection : public SqlConnection {
 public:
  PartConnection(const SqlEngine& engine, PartReader* part, TimeRange range, Watchdog watchdog)
      : SqlConnection(":memory:", std::move(watchdog)),
        engine_(engine),
        unix_offset_(part == nullptr ? 0 : part->info().unix_offset_ns()),
        range_{SaturatingAdd(range.from, WrappingSub(0, unix_offset_)),
               SaturatingAdd(range.to, WrappingSub(0, unix_offset_))} {
    host().make_table = [&schema = engine.schema_, part](std::string_view name) {
      const auto table = std::ranges::find(schema.tables, name, &Table::name);
      return table == schema.tables.end() ? MakeSampleTable(part) : MakeShardTable(**table, part);
    };
  }

  absl::Status AddExtensions() {
    FP_RETURN_IF_ERROR(host().failure);
    const auto give_time = [](sqlite3_context* call, int /*count*/, sqlite3_value** /*values*/) {
      sqlite3_result_int64(call, *static_cast<Nanos*>(sqlite3_user_data(call)));
    };
    const auto to_unix = [](sqlite3_context* call, int /*count*/, sqlite3_value** values) {
      if (sqlite3_value_type(*values) == SQLITE_NULL) return;
      const Nanos time = SaturatingAdd(sqlite3_value_int64(*values), *static_cast<Nanos*>(sqlite3_user_data(call)));
      const Nanos seconds = time / kSecond;
      sqlite3_result_double(call, static_cast<double>(seconds) + (static_cast<double>(time % kSecond) / kSecond));
    };
    const auto add = [&](const char* name, int arguments, Nanos* data, auto call) {
      return sqlite3_create_function(db(), name, arguments, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, data,
                                     call, nullptr, nullptr) == SQLITE_OK;
    };
    const bool added = RegisterModule(db(), host()) && add("range_from", 0, &range_.from, give_time) &&
                       add("range_to", 0, &range_.to, give_time) && add("unix_time", 1, &unix_offset_, to_unix);
    return added ? absl::OkStatus() : Failure();
  }

  std::string CreateImage() {
    std::string script = fmt::format("CREATE VIRTUAL TABLE {} USING fleetprof;", kTrackSampleTable);
    for (const Table* table : engine_.schema_.tables)
      script += fmt::format("CREATE VIRTUAL TABLE {} USING fleetprof;", table->name());
    for (const View& view : engine_.schema_.views)
      script += fmt::format("CREATE VIEW {} AS {};", view.name, view.select);
    if (!AddExtensions().ok() || !Execute(script).ok()) FailCheck(sqlite3_errmsg(db()), __FILE__, __LINE__);
    sqlite3_int64 size = 0;
    const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> image(sqlite3_serialize(db(), "main", &size, 0),
                                                                        &sqlite3_free);
    return {reinterpret_cast<const char*>(image.get()), static_cast<size_t>(size)};
  }

  absl::Status LoadImage() {
    FP_RETURN_IF_ERROR(AddExtensions());
    // With READONLY, SQLite neither changes nor frees the image.
    auto* image = reinterpret_cast<unsigned char*>(const_cast<char*>(engine_.image_.data()));
    const auto size = std::ssize(engine_.image_);
    const int loaded = sqlite3_deserialize(db(), "main", image, size, size, SQLITE_DESERIALIZE_READONLY);
    return loaded == SQLITE_OK ? absl::OkStatus() : Failure();
  }

 private:
  const SqlEngine& engine_;
  Nanos unix_offset_;
  TimeRange range_;
};

SqlEngine::SqlEngine(const Schema& schema)
    : schema_(schema), image_(PartConnection(*this, nullptr, {}, {}).CreateImage()) {}

absl::Status SqlEngine::Run(PartReader& part, std::string_view sql, TimeRange range, const Watchdog& watchdog,
                            const RowSink& sink) const {
  FP_RETURN_IF_ERROR(watchdog.Check());
  PartConnection connection(*this, &part, range, watchdog);
  FP_RETURN_IF_ERROR(connection.LoadImage());
  return connection.Query(sql, sink);
}

absl::StatusOr<pb::SqlResult> SqlEngine::Run(PartReader& part, std::string_view sql) const {
  pb::SqlResult whole;
  FP_RETURN_IF_ERROR(Run(part, sql, {}, {}, [&](const pb::SqlResult& batch) {
    *whole.mutable_columns() = batch.columns();
    *whole.mutable_cells() += batch.cells();
    whole.set_rows(whole.rows() + batch.rows());
    return absl::OkStatus();
  }));
  return whole;
}

absl::StatusOr<pb::SqlResult> SqlEngine::Describe(std::string_view sql) const {
  PartConnection connection(*this, nullptr, {}, {});
  FP_RETURN_IF_ERROR(connection.LoadImage());
  FP_ASSIGN_OR_RETURN(const std::vector<std::string> columns, connection.Describe(sql));
  pb::SqlResult result;
  result.mutable_columns()->Add(columns.begin(), columns.end());
  for (const View& view : schema_.views) {
    if (view.never_filled && connection.HasRead(view.name)) {
      result.add_warnings(
          fmt::format("fleetprof never fills {}; it exists so that SmartPerf's queries compile", view.name));
    }
  }
  return result;
}

std::vector<std::string> SqlEngine::ColumnsOf(std::string_view name) const {
  const absl::StatusOr<pb::SqlResult> described = Describe(fmt::format("SELECT * FROM {}", name));
  if (!described.ok()) FailCheck(MessageOf(described.status()).c_str(), __FILE__, __LINE__);
  return {described->columns().begin(), described->columns().end()};
}

}  // namespace fleetprof
