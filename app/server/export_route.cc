#include <absl/cleanup/cleanup.h>

#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "base/temporary_file.h"
#include "query/export/perfetto/perfetto_export.h"

namespace fleetprof {
namespace {

constexpr Nanos kExportTime = 10 * kMinute;

// The file is made whole before it is sent, so that a failure is a clear error, and its coverage is known.
class SessionExport {
 public:
  SessionExport(const QueryService& queries, const HttpRequest& http) : queries_(queries), http_(http) {}

  absl::StatusOr<HttpReply> Run(const std::string& format) {
    FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http_));
    range_ = RangeOf(scope.selector);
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
    StreamedReply reply(http_, DownloadReply(name_ + "." + ending, type, &answer.coverage));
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
    if (reading.plan().sessions.empty()) {
      if (reading.plan().coverage.complete()) return absl::NotFoundError("no session has data of that device and time");
      return nullptr;
    }
    const pb::SessionHeader& first = reading.plan().sessions.front().header();
    name_ = http_.Find("session") ? first.id() : first.device();
    if (format == "perfetto") return MakeTimeline(reading);
    const std::vector<PlannedPart>& all = reading.plan().sessions.front().parts;
    FP_ASSIGN_OR_RETURN(const std::span<const PlannedPart> chosen, ChosenParts(all));
    std::unique_ptr<TemporaryFile> made;
    // All tables come from one reader, so an open session is exported as of one instant.
    const auto fill = [&](PartReader& part, bool& /*is_spent*/) -> absl::Status {
      FP_ASSIGN_OR_RETURN(std::unique_ptr<TemporaryFile> file,
                          TemporaryFile::Create(/*keeps_name=*/format == "sqlite"));
      FP_RETURN_IF_ERROR(Fill(format, part, *file));
      made = std::move(file);
      return absl::OkStatus();
    };
    FP_RETURN_IF_ERROR(reading.WithJoinedParts(queries_.sql().schema(), chosen, fill));
    return made;
  }

  absl::StatusOr<std::span<const PlannedPart>> ChosenParts(std::span<const PlannedPart> all) const {
    FP_ASSIGN_OR_RETURN(const uint32_t number, http_.Count("part", 0, all.size()));
    return number == 0 ? all : all.subspan(number - 1, 1);
  }

  // Sessions of one boot keep their times, which the wall clock would blur. Other boots lie where that puts them.
  absl::StatusOr<std::unique_ptr<TemporaryFile>> MakeTimeline(Reading& reading) {
    std::vector<const PlannedSession*> sessions;
    for (const PlannedSession& session : reading.plan().sessions) sessions.push_back(&session);
    const auto other = std::ranges::find_if(
        sessions, [&](const auto* each) { return each->header().device() != sessions[0]->header().device(); });
    if (other != sessions.end()) {
      return Error(Code::kInvalidArgument, "a trace is of one device, but both '{}' and '{}' are chosen",
                   sessions[0]->header().device(), (*other)->header().device());
    }
    const auto offset_of = [](const PlannedSession* session) { return session->parts.front().info.unix_offset_ns(); };
    std::ranges::stable_sort(sessions, {},
                             [](const PlannedSession* session) { return session->span().value_or(kNoTime).from; });
    const PlannedSession* earliest_boot = std::ranges::min(
        sessions, {}, [&](const PlannedSession* each) { return std::pair(!each->span(), offset_of(each)); });
    std::map<std::string, Nanos> shifts = {{earliest_boot->header().boot_id(), 0}};
    FP_ASSIGN_OR_RETURN(std::unique_ptr<TemporaryFile> file, TemporaryFile::Create(/*keeps_name=*/false));
    const ByteSink sink = std::bind_front(&TemporaryFile::Append, file.get());
    PerfettoExport trace(offset_of(earliest_boot), sink);
    bool has_any = false;
    for (const PlannedSession* session : sessions) {
      const std::string& boot = session->header().boot_id();
      const Nanos own_shift = WrappingSub(offset_of(session), offset_of(earliest_boot));
      const Nanos shift = boot.empty() ? own_shift : shifts.try_emplace(boot, own_shift).first->second;
      FP_ASSIGN_OR_RETURN(const std::span<const PlannedPart> chosen, ChosenParts(session->parts));
      FP_RETURN_IF_ERROR(
          reading.WithJoinedParts(queries_.sql().schema(), chosen, [&](PartReader& part, bool& is_spent) {
            is_spent = has_any = true;
            return trace.AddSession(QueryOn(part), shift);
          }));
    }
    return has_any ? std::move(file) : nullptr;
  }

  SessionQuery QueryOn(PartReader& part) const {
    const SqlTimes times{range_, /*cuts_tables=*/http_.Find("from") || http_.Find("to")};
    return [this, &part, times](const std::string& sql, const RowSink& take) {
      return queries_.sql().Run(part, sql, times, watchdog_, [&](const pb::SqlResult& rows) {
        return rows.rows() == 0 ? absl::OkStatus() : take(rows);
      });
    };
  }

  absl::Status Fill(const std::string& format, PartReader& part, TemporaryFile& file) {
    const SessionQuery query = QueryOn(part);
    const ByteSink sink = std::bind_front(&TemporaryFile::Append, &file);
    if (format == "sqlite") return ExportSqlite(query, ListTables(queries_.sql()), file.path());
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
  TimeRange range_;
  std::string name_;
};

absl::StatusOr<HttpReply> GetExport(const QueryService& queries, DebugFiles& debug_files, const HttpRequest& http) {
  const std::string format = http.Find("format").value_or("");
  if (!http.Find("session") && (format != "perfetto" || !http.Find("device") || http.Find("part")))
    return absl::InvalidArgumentError("session is required; or for perfetto, device");
  const bool is_table = format == "csv" || format == "json";
  if (!is_table && format != "sqlite" && format != "perfetto" && format != "pprof")
    return Error(Code::kInvalidArgument, "format is '{}'; use sqlite, perfetto, pprof, csv or json", format);
  if (http.Find("table") && !is_table) return absl::InvalidArgumentError("table is for csv and json");
  if (http.Find(format == "pprof" ? "part" : "type"))
    return absl::InvalidArgumentError("type is for pprof, and part for the other formats");
  return format == "pprof" ? GetProfile(queries, debug_files, http) : SessionExport(queries, http).Run(format);
}

}  // namespace

void AddExportRoute(Router& router, const QueryService& queries, DebugFiles& debug_files) {
  router.Add({"GET", "/api/v1/export", WithScope({"format", "table", "type", "part", "timeout"}),
              std::bind_front(GetExport, std::cref(queries), std::ref(debug_files))});
}

}  // namespace fleetprof
