#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/output_file.h"
#include "app/cli/parquet_export.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

absl::StatusOr<Exit> RunExport(const Arguments& arguments) {
  FP_RETURN_IF_ERROR(arguments.Required("format").status());
  if (arguments.Text("format") == "parquet") return ExportParquet(arguments);
  if (arguments.Switch("follow") || arguments.Switch("all")) return UsageError("--follow and --all are for parquet");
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
  return {
      "export", "Write a session, a device's timeline or the fleet tables as files for other tools.",
      Join({{{"format", "FORMAT", "sqlite, perfetto, pprof, csv, json or parquet."},
             {"output", "PATH",
              "The file to write, or - for standard output. For parquet, a directory or s3://NAME/PREFIX."},
             {"follow", "", "For parquet: keeps the directory current, until it is stopped.", "", Flag::Kind::kSwitch},
             {"interval", "TIME", "With --follow: the pause between two updates.", "1m"},
             {"table", "NAME", "For csv and json. Default: counter for csv, and every table for json"},
             {"type", "TYPE", "For pprof, as in `fleetprof profile`."},
             {"part", "N", "Of a session that went on after it was sealed, from 1."},
             {"timeout", "TIME", "Ends an export if one file takes longer.", "10m"}},
            ChoiceFlags(),
            ApiClient::WhereFlags(),
            {CatchUpFlag()}}),
      RunExport};
}

}  // namespace fleetprof
