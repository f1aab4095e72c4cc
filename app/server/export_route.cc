#include <absl/cleanup/cleanup.h>

#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "app/server/temporary_file.h"
#include "query/export/session_files.h"

namespace fleetprof {
namespace {

constexpr Nanos kExportTime = 10 * kMinute;

// The file is made whole before it is sent, so that a failure is a clear error, and its coverage is known.
class SessionExport {
 public:
  SessionExport(const QueryService& queries, const HttpRequest& http) : queries_(queries), http_(http) {}

  absl::StatusOr<HttpReply> Run(const std::string& format) {
    FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http_));
    FP_ASSIGN_OR_RETURN(watchdog_, ReadWatchdog(http_, kExportTime));
    FP_ASSIGN_OR_RETURN(const auto answer, queries_.Ask(scope, Reader::Need::kTables,
                                                        std::bind_front(&SessionExport::Make, this, format)));
    const std::unique_ptr<TemporaryFile>& file = answer.data;
    if (!file) {
      return absl::UnavailableError(answer.coverage.complete() ? "it has just been deleted"
                                                               : answer.coverage.missing.back().message);
    }
    file->DropName();

    const std::map<std::string, std::pair<const char*, const char*>> kinds = {
        {"sqlite", {"db", "application/vnd.sqlite3"}},
        {"perfetto", {"pftrace", "application/octet-stream"}},
        {"csv", {"csv", "text/csv; charset=utf-8"}},
        {"json", {"json", kJsonType}}};
    const auto [ending, type] = kinds.at(format);
    StreamedReply reply(http_, DownloadReply(scope.selector.session_id() + "." + ending, type, &answer.coverage));
    std::string piece(size_t{256} << 10, '\0');
    for (ssize_t size = 0; (size = read(file->descriptor(), piece.data(), piece.size())) != 0;) {
      if (size < 0) return ErrnoError("read", file->path());
      FP_RETURN_IF_ERROR(reply.Write(std::string_view(piece).substr(0, size)));
    }
    return reply.Finish();
  }

 private:
  // Null if a part could not be read.
  absl::StatusOr<std::unique_ptr<TemporaryFile>> Make(const std::string& format, Reading& reading) {
    const std::vector<PlannedPart>& all = reading.plan().sessions.front().parts;
    FP_ASSIGN_OR_RETURN(const uint32_t number, http_.Count("part", 0, all.size()));
    std::unique_ptr<TemporaryFile> made;
    // All tables come from one reader, so an open session is exported as of one instant.
    const auto fill = [&](PartReader& part, bool& /*is_spent*/) -> absl::Status {
      FP_ASSIGN_OR_RETURN(std::unique_ptr<TemporaryFile> file,
                          TemporaryFile::Create(/*keeps_name=*/format == "sqlite"));
      FP_RETURN_IF_ERROR(Fill(format, part, *file));
      made = std::move(file);
      return absl::OkStatus();
    };
    const std::span chosen = number == 0 ? std::span(all) : std::span(all).subspan(number - 1, 1);
    FP_RETURN_IF_ERROR(reading.WithJoinedParts(queries_.sql().schema(), chosen, fill));
    return made;
  }

  absl::Status Fill(const std::string& format, PartReader& part, TemporaryFile& file) {
    const SessionQuery query = [&](const std::string& sql, const RowSink& take) {
      return queries_.sql().Run(part, sql, {}, watchdog_, [&](const pb::SqlResult& rows) {
        return rows.rows() == 0 ? absl::OkStatus() : take(rows);
      });
    };
    const ByteSink sink = std::bind_front(&TemporaryFile::Append, &file);
    if (format == "sqlite") return ExportSqlite(query, ListTables(queries_.sql()), file.path());
    if (format == "perfetto") return ExportPerfetto(query, part.info().unix_offset_ns(), sink);
    if (format == "json" && !http_.Find("table")) return ExportJson(query, ListTables(queries_.sql()), sink);
    const std::string sql = "SELECT * FROM " + SqlQuoted(http_.Find("table").value_or("counter"));
    FP_ASSIGN_OR_RETURN(const pb::SqlResult header, queries_.sql().Describe(sql));
    ResultWriter writer(format == "csv" ? ResultWriter::Format::kCsv : ResultWriter::Format::kJson, sink);
    FP_RETURN_IF_ERROR(writer.Add(header));
    FP_RETURN_IF_ERROR(query(sql, std::bind_front(&ResultWriter::Add, &writer)));
    return writer.Finish([](JsonWriter& /*json*/) {});
  }

  const QueryService& queries_;
  const HttpRequest& http_;
  Watchdog watchdog_;
};

absl::StatusOr<HttpReply> GetExport(const QueryService& queries, const HttpRequest& http) {
  const std::string format = http.Find("format").value_or("");
  if (!http.Find("session")) return absl::InvalidArgumentError("session is required");
  const bool is_table = format == "csv" || format == "json";
  if (!is_table && format != "sqlite" && format != "perfetto" && format != "pprof")
    return Error(Code::kInvalidArgument, "format is '{}'; use sqlite, perfetto, pprof, csv or json", format);
  if (http.Find("table") && !is_table) return absl::InvalidArgumentError("table is for csv and json");
  if (http.Find(format == "pprof" ? "part" : "type"))
    return absl::InvalidArgumentError("type is for pprof, and part for the other formats");
  return format == "pprof" ? GetProfile(queries, http) : SessionExport(queries, http).Run(format);
}

}  // namespace

void AddExportRoute(Router& router, const QueryService& queries) {
  router.Add({"GET",
              "/api/v1/export",
              {"session", "format", "table", "type", "part", "timeout", "wait"},
              std::bind_front(GetExport, std::cref(queries))});
}

}  // namespace fleetprof
