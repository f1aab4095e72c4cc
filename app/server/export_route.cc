#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "app/server/temporary_file.h"
#include "query/cluster/sql_fan_out.h"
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
    FP_ASSIGN_OR_RETURN(plan_, queries_.Sessions(scope));
    FP_RETURN_IF_ERROR(ChooseParts(format));
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<TemporaryFile> file,
                        TemporaryFile::Create(/*keeps_name=*/format == "sqlite"));
    FP_RETURN_IF_ERROR(Fill(format, *file));
    file->DropName();

    const std::map<std::string, std::pair<const char*, const char*>> kinds = {
        {"sqlite", {"db", "application/vnd.sqlite3"}},
        {"perfetto", {"pftrace", "application/octet-stream"}},
        {"csv", {"csv", "text/csv; charset=utf-8"}},
        {"json", {"json", kJsonType}}};
    const auto [ending, type] = kinds.at(format);
    StreamedReply reply(http_, DownloadReply(scope.selector.session_id() + "." + ending, type, &plan_.coverage));
    std::string piece(size_t{256} << 10, '\0');
    for (ssize_t size = 0; (size = read(file->descriptor(), piece.data(), piece.size())) != 0;) {
      if (size < 0) return ErrnoError("read", file->path());
      FP_RETURN_IF_ERROR(reply.Write(std::string_view(piece).substr(0, size)));
    }
    return reply.Finish();
  }

 private:
  absl::Status ChooseParts(const std::string& format) {
    const std::vector<PlannedPart>& all = plan_.sessions.front().parts;
    FP_ASSIGN_OR_RETURN(const uint32_t number, http_.Count("part", 0, all.size()));
    if (number == 0 && all.size() > 1 && (format == "sqlite" || (format == "json" && !http_.Find("table")))) {
      return Error(Code::kFailedPrecondition,
                   "the session went on after it was sealed, and its parts have ids of their own; choose a part from 1 "
                   "to {}",
                   all.size());
    }
    for (size_t i = 0; i < all.size(); ++i) {
      if ((number == 0 || number == i + 1) && !all[i].holders.empty()) parts_.push_back(&all[i]);
    }
    return parts_.empty() ? absl::UnavailableError(plan_.coverage.missing.back().message) : absl::OkStatus();
  }

  absl::Status Query(const std::string& sql, const RowSink& sink) {
    pb::SqlRequest request;
    request.set_sql(sql);
    Coverage coverage;
    const auto take = [&](const PlannedPart& /*part*/, const pb::SqlResult& rows) { return sink(rows); };
    FP_RETURN_IF_ERROR(FanOutSql(parts_, request, watchdog_, take, coverage));
    return coverage.complete() ? absl::OkStatus() : absl::UnavailableError(coverage.missing[0].message);
  }

  absl::Status Fill(const std::string& format, TemporaryFile& file) {
    const SessionQuery query = std::bind_front(&SessionExport::Query, this);
    const ByteSink sink = std::bind_front(&TemporaryFile::Append, &file);
    if (format == "sqlite") return ExportSqlite(query, ListTables(queries_.sql()), file.path());
    if (format == "perfetto") return ExportPerfetto(query, parts_[0]->info.unix_offset_ns(), sink);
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
  Plan plan_;
  std::vector<const PlannedPart*> parts_;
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
