#include "app/cli/parquet_export.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <thread>

#include "app/cli/api_client.h"
#include "app/cli/parquet_directory.h"
#include "app/flags/terminal.h"
#include "base/text.h"
#include "query/fleet/tables.h"

namespace fleetprof {
namespace {

// A batch has the sessions that began to arrive in one hour, which no device's clock can change. Those of one id stay
// together, since rows have only that. Gives each one's name, version, ids, and the span of its rows. A version starts
// with the instance that came first.
constexpr std::string_view kBatchesQuery = R"(
  WITH ids AS (
    SELECT session_id, coalesce(min(first_received), 0) AS arrival, min(start) AS since, max("end") AS until,
           first(instance ORDER BY first_received, instance) AS oldest,
           list([instance, device, labels::VARCHAR, state, bytes::VARCHAR, start::VARCHAR, "end"::VARCHAR]
                ORDER BY instance) AS versions
    FROM session GROUP BY 1)
  SELECT strftime(make_timestamp((arrival * 1e6)::BIGINT), '%Y-%m-%dT%H'),
         md5(first(oldest ORDER BY arrival, oldest)) || ' ' || md5(list(versions ORDER BY session_id)::VARCHAR),
         to_json(list(session_id))::VARCHAR,
         coalesce(floor(min(since)), 0)::BIGINT - 1, coalesce(ceil(max(until)), 0)::BIGINT + 1
  FROM ids GROUP BY 1 ORDER BY 1)";
constexpr int64_t kSecondsInADay = 86'400;

// As they were typed, and as members of a request. A time ago is fixed by the directory's first export.
absl::StatusOr<nlohmann::ordered_json> ReadExportSelectors(const Arguments& arguments) {
  nlohmann::ordered_json typed = nlohmann::ordered_json::object();
  for (const char* name : {"session", "from", "to"}) {
    if (arguments.Has(name)) typed[name] = ValidUtf8(arguments.Text(name));
  }
  for (const char* name : {"device", "label"}) {
    for (const std::string& value : arguments.All(name)) typed[name].push_back(ValidUtf8(value));
  }
  nlohmann::ordered_json fixed = typed;
  for (const char* name : {"from", "to"}) {
    if (!arguments.Has(name)) continue;
    const absl::StatusOr<Nanos> time = ParseTime(arguments.Text(name), UnixNow());
    if (!time.ok()) return UsageError(Within(fmt::format("--{}", name), time.status()));
    fixed[name] = FormatSeconds(*time);
  }
  return nlohmann::ordered_json{{"typed", typed}, {"request", fixed}};
}

class ParquetCopier {
 public:
  ParquetCopier(const Arguments& arguments, ApiClient& client, nlohmann::ordered_json request)
      : client_(client),
        target_("/api/v1/sql?wait=" + UrlEncode(arguments.Text("catch-up"))),
        request_(std::move(request)) {
    request_["fleet_tables"] = true;
    request_["timeout"] = ValidUtf8(arguments.Text("timeout"));
  }

  // An answer that is incomplete is a failure, or sessions that are out of reach would pass for deleted.
  absl::StatusOr<nlohmann::ordered_json> Rows(std::string_view sql) {
    request_["sql"] = sql;
    const absl::StatusOr<nlohmann::ordered_json> answer = client_.Call(target_, request_.dump());
    FP_RETURN_IF_ERROR(AsUsageErrorIfWrong(answer.status()));
    if (answer->at("complete")) return answer->at("rows");
    return absl::UnavailableError(answer->at("missing").at(0).at("message").get<std::string>());
  }

  absl::StatusOr<Exit> Update(ParquetDirectory& directory, bool is_quiet_if_idle) {
    FP_ASSIGN_OR_RETURN(const nlohmann::ordered_json batches, Rows(kBatchesQuery));
    auto gone = directory.versions();
    std::vector<const nlohmann::ordered_json*> changed;
    bool has_any_in_common = false;
    for (const nlohmann::ordered_json& batch : batches) {
      const std::string version = batch.at(1);
      const auto known = gone.extract(batch.at(0).get<std::string>());
      if (!known || known.mapped() != version) changed.push_back(&batch);
      has_any_in_common |= known && known.mapped().starts_with(version.substr(0, version.find(' ')));
    }
    if (!gone.empty() && !has_any_in_common) {
      return absl::FailedPreconditionError(
          "the directory has other sessions than this server, which may be the wrong one or have lost its data; if "
          "they were deleted, remove the directory");
    }
    if (batches.empty() && !is_quiet_if_idle) PrintWarning("no session is chosen");
    for (const auto& [name, version] : gone) FP_RETURN_IF_ERROR(directory.Remove(name));
    FP_ASSIGN_OR_RETURN(uint64_t bytes, directory.Write("device", "devices", Download("FROM device")));
    size_t failures = 0;
    for (const nlohmann::ordered_json* batch : changed) {
      const absl::StatusOr<uint64_t> written = Copy(*batch, directory);
      bytes += written.value_or(0);
      if (written.ok()) continue;
      ++failures;
      PrintWarning(fmt::format("the sessions of {} are not up to date: {}", batch->at(0).get<std::string>(),
                               MessageOf(written.status())));
    }
    if (!is_quiet_if_idle || !changed.empty() || !gone.empty()) {
      FP_RETURN_IF_ERROR(PrintResult(fmt::format("hours of sessions: {} written ({}), {} removed, {} unchanged\n",
                                                 changed.size() - failures, FormatBytes(bytes), gone.size(),
                                                 batches.size() - changed.size())));
    }
    return failures == 0 ? Exit::kSuccess : Exit::kPartial;
  }

 private:
  FileFiller Download(std::string sql) {
    return [this, sql = std::move(sql)](const ByteSink& sink) {
      request_["sql"] = sql;
      return client_.Download(target_ + "&format=parquet", request_.dump(), sink).status();
    };
  }

  absl::StatusOr<uint64_t> Copy(const nlohmann::ordered_json& batch, ParquetDirectory& directory) {
    const std::string name = batch.at(0);
    std::vector<std::string> ids;
    for (const auto& id : nlohmann::json::parse(batch.at(2).get<std::string>()))
      ids.push_back(SqlText(id.get<std::string>()));
    std::map<std::string, FileFiller> files;
    for (const FleetTable& table : FleetTables()) {
      if (table.source == FleetTable::Source::kDevices) continue;
      const std::string rows = fmt::format("FROM {} WHERE session_id IN ({})", table.name, fmt::join(ids, ","));
      if (std::ranges::count(table.columns, "time", &FleetColumn::name) == 0) {
        files[fmt::format("{}/day={}", table.name, name.substr(0, name.find('T')))] = Download(rows);
        continue;
      }
      const std::string timed =
          fmt::format("{} AND time BETWEEN {} AND {}", rows, batch.at(3).dump(), batch.at(4).dump());
      FP_ASSIGN_OR_RETURN(const nlohmann::ordered_json days,
                          Rows(fmt::format("SELECT DISTINCT floor(time / {})::BIGINT {}", kSecondsInADay, timed)));
      for (const nlohmann::ordered_json& day : days) {
        const int64_t start = day.at(0).get<int64_t>() * kSecondsInADay;
        files[fmt::format("{}/day={}", table.name, FormatTime(start * kSecond).substr(0, 10))] =
            Download(fmt::format("{} AND time >= {} AND time < {}", timed, start, start + kSecondsInADay));
      }
    }
    return directory.Replace(name, batch.at(1), files);
  }

  ApiClient& client_;
  const std::string target_;
  nlohmann::ordered_json request_;
};

}  // namespace

absl::StatusOr<Exit> ExportParquet(const Arguments& arguments) {
  FP_RETURN_IF_ERROR(CheckChoice(arguments));
  FP_ASSIGN_OR_RETURN(const std::string output, arguments.Required("output"));
  if (output == "-") return UsageError("--output must be a directory or a bucket");
  if (arguments.Has("table") || arguments.Has("type") || arguments.Has("part"))
    return UsageError("--table, --type and --part are not for parquet");
  FP_ASSIGN_OR_RETURN(const Nanos interval, arguments.Duration("interval"));
  FP_ASSIGN_OR_RETURN(const nlohmann::ordered_json asked, ReadExportSelectors(arguments));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  // Or --follow would try for ever what the server refuses.
  if (absl::Status tried = ParquetCopier(arguments, client, asked.at("request")).Rows("SELECT 1").status();
      IsUsageError(tried))
    return tried;
  FP_ASSIGN_OR_RETURN(ParquetDirectory directory, ParquetDirectory::Open(output, asked.dump()));
  auto first = nlohmann::ordered_json::parse(directory.settings(), nullptr, /*allow_exceptions=*/false);
  if (!first.contains("request") || first["typed"] != asked.at("typed"))
    return UsageError(fmt::format("{} is an export with other selectors; give those, or a new directory", output));
  ParquetCopier copier(arguments, client, first.at("request"));
  if (!arguments.Switch("follow")) return copier.Update(directory, /*is_quiet_if_idle=*/false);
  for (bool is_first = true;; is_first = false) {
    if (const absl::Status updated = copier.Update(directory, !is_first).status(); !updated.ok())
      PrintWarning("it is not up to date: " + MessageOf(updated));
    std::this_thread::sleep_for(std::chrono::nanoseconds(interval));
  }
}

}  // namespace fleetprof
