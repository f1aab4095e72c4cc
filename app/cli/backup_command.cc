#include <nlohmann/json.hpp>

#include "app/cli/data_place.h"
#include "app/cli/output_file.h"
#include "store/backup/backup_file.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Backup(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string output, arguments.Required("output"));
  if (output == "-" && isatty(STDOUT_FILENO) != 0) return UsageError("a backup is not for a terminal; redirect it");
  FP_ASSIGN_OR_RETURN(DataPlace place, LocateData(arguments));
  FP_RETURN_IF_ERROR(WriteOutput(output, 0600, [&](const ByteSink& sink) {
    if (auto* server = std::get_if<ApiClient>(&place)) return server->Download("/api/v1/backup", "", sink).status();
    return WriteBackup(std::get<0>(place)->path(), sink);
  }));
  return Exit::kSuccess;
}

}  // namespace

Command BackupCommand() {
  return {"backup", "Write a data directory, as it is at one moment, to a tar file. Its server may be running.",
          Join({{{"output", "FILE", "Where to write it; - is standard output."}}, ApiClient::WhereFlags()}), Backup};
}

}  // namespace fleetprof
