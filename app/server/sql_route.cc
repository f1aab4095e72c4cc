#include <nlohmann/json.hpp>

#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/support/text.h"
#include "query/sql/cells.h"

namespace fleetprof {
namespace {

void WriteValue(const SqlValue& value, JsonWriter& json) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    json.Int(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    json.Real(*real);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    json.Text(*text);
  } else if (const auto* blob = std::get_if<BlobValue>(&value)) {
    json.Text(Hex(blob->bytes));
  } else {
    json.Null();
  }
}

absl::Status WriteResult(const pb::SqlResult& result, JsonWriter& json) {
  json.Key("columns").Array([&] {
    for (const std::string& column : result.columns()) json.Text(column);
  });
  json.Key("rows").Open('[');
  int column = 0;
  const absl::Status read = ForEachCell(result.cells(), [&](const SqlValue& value) {
    if (column == 0) json.Open('[');
    WriteValue(value, json);
    if (++column < result.columns_size()) return;
    json.Close(']');
    column = 0;
  });
  json.Close(']');
  return read.ok() && column == 0 ? absl::OkStatus() : absl::InternalError("a worker's rows are malformed");
}

absl::StatusOr<HttpReply> RunSql(const QueryService& queries, const HttpRequest& request) {
  const nlohmann::json body = nlohmann::json::parse(request.body, nullptr, /*allow_exceptions=*/false);
  const auto has_text = [&](const char* member) { return body.contains(member) && body[member].is_string(); };
  if (!has_text("session") || !has_text("sql") || body.size() != 2) {
    return absl::InvalidArgumentError(
        R"(the body must be JSON with two strings: {"session": "ID", "sql": "SELECT ..."})");
  }
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(request));
  FP_RETURN_IF_ERROR(SelectSession(body["session"], scope.selector));
  FP_ASSIGN_OR_RETURN(const Answer<pb::SqlResult> answer, queries.Sql(scope, body["sql"]));
  absl::Status written;
  HttpReply reply = AnswerReply(answer.coverage, [&](JsonWriter& json) { written = WriteResult(answer.data, json); });
  FP_RETURN_IF_ERROR(written);
  return reply;
}

}  // namespace

void AddSqlRoute(Router& router, const QueryService& queries) {
  router.Add({"POST", "/api/v1/sql", {"wait"}, std::bind_front(RunSql, std::cref(queries))});
}

}  // namespace fleetprof
