#include "query/sql/sql_engine.h"

#include "query/sql/connection.h"
#include "query/sql/sample_table.h"
#include "query/sql/shard_table.h"
#include "store/schema/core_tables.h"

namespace fleetprof {

// Sees the schema's tables, with the rows of one part or of none.
class SqlEngine::PartConnection : public SqlConnection {
 public:
  explicit PartConnection(const SqlEngine& engine) : SqlConnection(":memory:", {}), engine_(engine) {
    host().make_table = [this](std::string_view name) {
      const auto table = std::ranges::find(engine_.schema_.tables, name, &Table::name);
      return table == engine_.schema_.tables.end() ? MakeSampleTable(part_, rows_range_)
                                                   : MakeShardTable(**table, part_, rows_range_);
    };
  }

  void Attach(PartReader* part, const SqlTimes& times, Watchdog watchdog) {
    const TimeRange& range = times.range;
    ForgetTables(host());
    Renew(std::move(watchdog));
    part_ = part;
    unix_offset_ = part == nullptr ? 0 : part->info().unix_offset_ns();
    range_ = {SaturatingAdd(range.from, WrappingSub(0, unix_offset_)),
              SaturatingAdd(range.to, WrappingSub(0, unix_offset_))};
    rows_range_ = times.cuts_tables ? std::optional(range_) : std::nullopt;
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
  PartReader* part_ = nullptr;
  Nanos unix_offset_ = 0;
  TimeRange range_;
  std::optional<TimeRange> rows_range_;
};

SqlEngine::SqlEngine(const Schema& schema) : schema_(schema), image_(PartConnection(*this).CreateImage()) {}

SqlEngine::~SqlEngine() = default;

absl::Status SqlEngine::WithConnection(PartReader* part, const SqlTimes& times, const Watchdog& watchdog,
                                       const Use& use) const {
  constexpr size_t kMaxIdle = 8;
  std::unique_ptr<PartConnection> connection;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection) {
    connection = std::make_unique<PartConnection>(*this);
    FP_RETURN_IF_ERROR(connection->LoadImage());
  }
  connection->Attach(part, times, watchdog);
  // One that has failed is not used again.
  FP_RETURN_IF_ERROR(use(*connection));
  connection->Attach(nullptr, {}, {});
  const std::lock_guard lock(mutex_);
  if (idle_.size() < kMaxIdle) idle_.push_back(std::move(connection));
  return absl::OkStatus();
}

absl::Status SqlEngine::Run(PartReader& part, std::string_view sql, const SqlTimes& times, const Watchdog& watchdog,
                            const RowSink& sink) const {
  FP_RETURN_IF_ERROR(watchdog.Check());
  return WithConnection(&part, times, watchdog, [&](SqlConnection& connection) { return connection.Query(sql, sink); });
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

absl::StatusOr<pb::SqlResult> SqlEngine::Describe(std::string_view sql, const Watchdog& watchdog) const {
  pb::SqlResult result;
  FP_RETURN_IF_ERROR(WithConnection(nullptr, {}, watchdog, [&](SqlConnection& connection) -> absl::Status {
    FP_ASSIGN_OR_RETURN(const std::vector<std::string> columns, connection.Describe(sql));
    result.mutable_columns()->Add(columns.begin(), columns.end());
    for (const View& view : schema_.views) {
      if (!view.never_filled || !connection.HasRead(view.name)) continue;
      result.add_warnings(
          fmt::format("fleetprof never fills {}; it exists so that SmartPerf's queries compile", view.name));
    }
    return absl::OkStatus();
  }));
  return result;
}

std::vector<std::string> SqlEngine::ColumnsOf(std::string_view name) const {
  const absl::StatusOr<pb::SqlResult> described = Describe(fmt::format("SELECT * FROM {}", name));
  if (!described.ok()) FailCheck(MessageOf(described.status()).c_str(), __FILE__, __LINE__);
  return {described->columns().begin(), described->columns().end()};
}

}  // namespace fleetprof
