#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/output_file.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

absl::StatusOr<Exit> RunExport(const Arguments& arguments) {
  FP_RETURN_IF_ERROR(arguments.Required("format").status());
  if (!arguments.Has("session") && !arguments.Has("device"))
    return UsageError("give --session, or for perfetto --device");
  FP_ASSIGN_OR_RETURN(const std::string output, arguments.Required("output"));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  const std::string target = "/api/v1/export" + ParametersOf(arguments, {"format", "table", "type", "part", "timeout"});
  absl::StatusOr<Json> coverage;
  FP_RETURN_IF_ERROR(WriteOutput(output, 0666, [&](const ByteSink& sink) {
    coverage = client.Download(target, "", sink);
    return AsUsageErrorIfWrong(coverage.status());
  }));
  return ReportCoverage(*coverage);
}

}  // namespace

Command ExportCommand() {
  return {"export", "Write a session, or a device's timeline, as a file for other tools.",
          Join({{{"session", "ID", "The session, as ID or ID@INSTANCE."},
                 {"format", "FORMAT", "sqlite, perfetto, pprof, csv or json."},
                 {"output", "FILE", "Where to write it; - is standard output."},
                 {"table", "NAME", "For csv and json. Default: counter for csv, and every table for json"},
                 {"type", "TYPE", "For pprof, as in `fleetprof profile`."},
                 {"part", "N", "Of a session that went on after it was sealed, from 1."},
                 {"timeout", "TIME", "Ends an export that takes longer.", "10m"}},
                SelectorFlags(),
                ApiClient::WhereFlags(),
                {CatchUpFlag()}}),
          RunExport};
}

}  // namespace fleetprof
