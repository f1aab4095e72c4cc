#include "app/cli/commands.h"
#include "app/flags/terminal.h"
#include "app/server/data_directory.h"
#include "base/text.h"
#include "ingest/log/embedded/embedded_log.h"
#include "store/backup/backup_file.h"
#include "store/store.h"

namespace fleetprof {
namespace {

// Returns how many parts it holds.
absl::StatusOr<uint64_t> UnpackAndInspect(const std::string& file, const std::filesystem::path& directory) {
  FP_RETURN_IF_ERROR(UnpackBackup(file, directory));
  if (std::error_code ignored; std::filesystem::exists(directory / "log", ignored)) {
    absl::Status opened = OpenEmbeddedLog(directory / "log", /*read_only=*/true).status();
    if (absl::IsFailedPrecondition(opened)) return opened;
  }
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(directory / "store", {.read_only = true}));
  uint64_t parts = 0;
  FP_RETURN_IF_ERROR(store->catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    parts += entry.generation() == 0 ? 0 : 1;
    return true;
  }));
  return parts;
}

absl::StatusOr<Exit> Restore(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string path, arguments.Required("data"));
  const std::string file = arguments.Text("FILE");
  FP_ASSIGN_OR_RETURN(DataDirectory::Claim claim, DataDirectory::Acquire(path, /*create=*/true));
  if (claim.index() != 0 || std::get<0>(claim)->HasData())
    return Error(Code::kAlreadyExists, "{} has data already; restore into a new directory", path);
  DataDirectory& directory = *std::get<0>(claim);
  FP_ASSIGN_OR_RETURN(const DataDirectory::Scratch scratch, directory.MakeScratch());
  const absl::StatusOr<uint64_t> parts = UnpackAndInspect(file, *scratch);
  FP_RETURN_IF_ERROR(Within("cannot restore " + Printable(file), parts.status()));
  FP_RETURN_IF_ERROR(directory.Adopt(*scratch));
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("restored {}: {}\n", Printable(path), Counted(*parts, "finished part"))));
  return Exit::kSuccess;
}

}  // namespace

Command RestoreCommand() {
  return {"restore",
          "Make a new data directory from a backup.",
          {{"FILE", "", "The backup, also compressed with gzip, xz or zstd; - is standard input.", "",
            Flag::Kind::kOperand},
           {"data", "DIR", "The directory to fill, which must have no data."}},
          Restore};
}

}  // namespace fleetprof
