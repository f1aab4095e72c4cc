#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/flags/terminal.h"
#include "proto/support/descriptor.h"
#include "proto/support/files.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

// A file that is there stays as it is until the new one is whole.
absl::StatusOr<Json> DownloadToFile(ApiClient& client, const std::string& target, const std::string& path) {
  const std::string partial = fmt::format("{}.{}.part", path, RandomHex(6));
  Descriptor file;
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  uint64_t size = 0;
  // It is made at the first byte, so that Ctrl-C while the server works leaves nothing.
  const auto write = [&](std::string_view bytes) {
    if (!file) file = Descriptor(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    const bool is_written = file && file.WriteAt(std::exchange(size, size + bytes.size()), bytes);
    return is_written ? absl::OkStatus() : ErrnoError("write", path);
  };
  FP_ASSIGN_OR_RETURN(Json coverage, client.Download(target, "", write));
  if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError("replace", path);
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("wrote {}: {}\n", Printable(path), FormatBytes(size))));
  return coverage;
}

absl::StatusOr<Exit> RunExport(const Arguments& arguments) {
  for (const char* name : {"session", "format"}) FP_RETURN_IF_ERROR(arguments.Required(name).status());
  FP_ASSIGN_OR_RETURN(const std::string output, arguments.Required("output"));
  std::error_code ignored;
  if (std::filesystem::exists(output, ignored) && !std::filesystem::is_regular_file(output, ignored))
    return UsageError(fmt::format("{} is no regular file; --output - writes to standard output", output));
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  const std::string target = "/api/v1/export" + ParametersOf(arguments, {"format", "table", "type", "part", "timeout"});
  const absl::StatusOr<Json> coverage =
      output == "-" ? client.Download(target, "", PrintResult) : DownloadToFile(client, target, output);
  if (!coverage.ok()) return AsUsageErrorIfWrong(coverage.status());
  return ReportCoverage(*coverage);
}

}  // namespace

Command ExportCommand() {
  return {"export", "Write a session as a file for other tools.",
          Join({{{"session", "ID", "The session, as ID or ID@INSTANCE."},
                 {"format", "FORMAT", "sqlite, perfetto, pprof, csv or json."},
                 {"output", "FILE", "Where to write it; - is standard output."},
                 {"table", "NAME", "For csv and json. Default: counter for csv, and every table for json"},
                 {"type", "TYPE", "For pprof, as in `fleetprof profile`."},
                 {"part", "N", "Of a session that went on after it was sealed, from 1."},
                 {"timeout", "TIME", "Ends an export that takes longer.", "10m"}},
                ApiClient::WhereFlags(),
                {CatchUpFlag()}}),
          RunExport};
}

}  // namespace fleetprof
