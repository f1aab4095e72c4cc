#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "parse/trackers/losses.h"
#include "query/export/result_writer.h"
#include "query/fleet/fleet_sql.h"
#include "query/fleet/tables.h"
#include "query/sql/schema_docs.h"

namespace fleetprof {
namespace {

// The body's members, beside the request's parameters.
absl::StatusOr<HttpRequest> ReadSqlBody(const HttpRequest& http) {
  constexpr std::array<std::string_view, 13> kMembers = {
      "sql",  "each_session", "fleet_tables", "allow_incomplete", "reduce", "session", "device", "label",
      "from", "to",           "all",          "max_rows",         "timeout"};
  const nlohmann::json body = nlohmann::json::parse(http.body, nullptr, /*allow_exceptions=*/false);
  if (!body.contains("sql") || !body["sql"].is_string())
    return absl::InvalidArgumentError(R"(the body must be JSON such as {"sql": "SELECT ..."})");
  HttpRequest merged{.parameters = http.parameters, .cancelled = http.cancelled};
  for (const auto& [name, value] : body.items()) {
    if (std::ranges::find(kMembers, name) == kMembers.end()) {
      return Error(Code::kInvalidArgument, "the body has no member '{}'; it takes: {}", name,
                   fmt::join(kMembers, ", "));
    }
    const bool is_list = value.is_array() && (name == "device" || name == "label");
    for (size_t i = 0; i < (is_list ? value.size() : 1); ++i) {
      const nlohmann::json& each = is_list ? value[i] : value;
      if (each.is_structured()) return Error(Code::kInvalidArgument, "{} has a value of the wrong type", name);
      if (!each.is_null()) merged.parameters.emplace(name, each.is_string() ? each.get<std::string>() : each.dump());
    }
  }
  return merged;
}

absl::StatusOr<SqlQuestion> ReadSqlQuestion(const HttpRequest& request) {
  SqlQuestion question{.sql = request.Find("sql").value_or(""), .reduce = request.Find("reduce").value_or("")};
  FP_ASSIGN_OR_RETURN(question.scope, ReadScope(request));
  FP_ASSIGN_OR_RETURN(question.max_rows, request.Count("max_rows", question.max_rows, UINT32_MAX));
  return question;
}

absl::StatusOr<bool> IsOfFleetTables(const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(bool is_for_each, ReadSwitch(request, "each_session"));
  is_for_each |= !request.Find("reduce").value_or("").empty();
  FP_ASSIGN_OR_RETURN(const bool is_asked_for, ReadSwitch(request, "fleet_tables"));
  if (is_asked_for && is_for_each)
    return absl::InvalidArgumentError("fleet_tables goes with neither each_session nor reduce");
  return is_asked_for || (!is_for_each && !request.Find("session"));
}

absl::Status CannotSayIncomplete(std::string_view format, const Coverage& coverage) {
  return Error(Code::kUnavailable, "{} cannot say that the answer is incomplete, so ask for JSON: {}", format,
               coverage.missing[0].message);
}

absl::StatusOr<HttpReply> ReplyWithParquet(const QueryService& queries, EnginePool& engines, const HttpRequest& http,
                                           const SqlQuestion& question, const Watchdog& watchdog,
                                           bool allows_incomplete) {
  StreamedReply reply(http, DownloadReply("result.parquet", "application/vnd.apache.parquet", nullptr), &watchdog);
  FP_ASSIGN_OR_RETURN(const Coverage coverage, RunFleetSqlToParquet(queries, engines, question, watchdog,
                                                                    std::bind_front(&StreamedReply::Write, &reply)));
  if (!coverage.complete() && !allows_incomplete) return CannotSayIncomplete("Parquet", coverage);
  return reply.Finish();
}

absl::StatusOr<HttpReply> RunSqlRoute(const QueryService& queries, EnginePool& engines, const HttpRequest& http) {
  using enum ResultWriter::Format;
  const std::string name = http.Find("format").value_or("json");
  if (name != "json" && name != "jsonl" && name != "csv" && name != "parquet")
    return Error(Code::kInvalidArgument, "format is '{}'; use json, jsonl, csv or parquet", name);
  const ResultWriter::Format format = name == "json" ? kJson : (name == "csv" ? kCsv : kJsonLines);
  FP_ASSIGN_OR_RETURN(const HttpRequest request, ReadSqlBody(http));
  FP_ASSIGN_OR_RETURN(const SqlQuestion question, ReadSqlQuestion(request));
  FP_ASSIGN_OR_RETURN(const Watchdog watchdog, ReadWatchdog(request));
  FP_ASSIGN_OR_RETURN(const bool is_of_fleet, IsOfFleetTables(request));
  FP_ASSIGN_OR_RETURN(const bool allows_incomplete, ReadSwitch(request, "allow_incomplete"));
  if (name == "parquet") {
    return is_of_fleet ? ReplyWithParquet(queries, engines, http, question, watchdog, allows_incomplete)
                       : absl::InvalidArgumentError("parquet is for queries over the fleet tables");
  }

  StreamedReply reply(http,
                      format == kCsv ? DownloadReply("result.csv", "text/csv; charset=utf-8", nullptr)
                                     : HttpReply{200, format == kJson ? kJsonType : "application/jsonl"},
                      &watchdog);
  ResultWriter writer(format, std::bind_front(&StreamedReply::Write, &reply));
  bool has_rows = false;
  const Nanos now = UnixNow();
  const RowSink write = [&](const pb::SqlResult& rows) {
    has_rows |= rows.rows() != 0;
    return writer.Add(rows);
  };
  const absl::StatusOr<Coverage> coverage =
      is_of_fleet ? RunFleetSql(queries, engines, question, watchdog, write) : queries.Sql(question, watchdog, write);
  if (!coverage.ok() && (!has_rows || format == kCsv || absl::IsCancelled(coverage.status()))) return coverage.status();
  if (format == kCsv && !coverage->complete() && !allows_incomplete) return CannotSayIncomplete("CSV", *coverage);
  FP_RETURN_IF_ERROR(writer.Finish([&](JsonWriter& json) {
    if (!coverage.ok()) WriteError(coverage.status(), json);
    WriteCoverage(coverage.value_or(Coverage{now, {{"rows", MessageOf(coverage.status())}}}), json);
  }));
  return reply.Finish();
}

HttpReply DescribeSchema(const SqlEngine& engine) {
  JsonWriter json;
  json.Open('{');
  json.Key("fleet_tables").Open('[');
  for (const FleetTable& table : FleetTables()) {
    json.Object([&] {
      json.Key("name").Text(table.name).Key("doc").Text(table.doc).Key("columns").Array([&] {
        for (const FleetColumn& column : table.columns) {
          json.Object([&] {
            json.Key("name").Text(column.name).Key("type").Text(NameOf(column.type)).Key("doc").Text(column.doc);
          });
        }
      });
    });
  }
  json.Close(']').Key("tables").Open('[');
  for (const TableDoc& table : ListTables(engine)) {
    if (table.never_filled) continue;
    json.Object([&] {
      json.Key("name").Text(table.name).Key("doc").Text(table.doc).Key("is_view").Bool(table.is_view);
      json.Key("columns").Array([&] {
        for (const Column& column : table.columns)
          json.Object([&] { json.Key("name").Text(column.name).Key("doc").Text(column.doc); });
      });
    });
  }
  json.Close(']').Key("losses").Object([&] {
    for (const Loss* loss : losses::kAll) json.Key(loss->name).Text(loss->doc);
  });
  return {200, kJsonType, json.Close('}').Take()};
}

}  // namespace

void AddSqlRoutes(Router& router, const QueryService& queries, EnginePool& engines) {
  router.Add({"POST",
              "/api/v1/sql",
              {"format", "wait"},
              std::bind_front(RunSqlRoute, std::cref(queries), std::ref(engines)),
              Lane::kSql});
  router.Add({"GET", "/api/v1/schema", {}, [&queries](const HttpRequest& /*request*/) {
                return DescribeSchema(queries.sql());
              }});
}

}  // namespace fleetprof
