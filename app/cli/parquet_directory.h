#pragma once

#include <filesystem>
#include <map>

#include "app/cli/output_file.h"
#include "base/descriptor.h"

namespace fleetprof {

// The files of a Parquet export. Sessions are in batches, and a batch's rows in files TABLE/day=DAY/BATCH.parquet, each
// of which is replaced in one step. `_fleetprof/` has each batch's version, which is cut at its space while its files
// change, so that what a kill has interrupted is done again. One process at a time has the directory. For one thread.
class ParquetDirectory {
 public:
  using Fill = std::function<absl::Status(const ByteSink&)>;

  // Fails unless it is new, empty or an export. One without a batch gets those `settings`.
  static absl::StatusOr<ParquetDirectory> Open(const std::filesystem::path& root, const std::string& settings);

  // Those of its first export.
  const std::string& settings() const { return settings_; }
  absl::StatusOr<std::map<std::string, std::string>> ListVersions() const;

  // `files` are by their directories, and are all that the batch has afterwards. Gives their bytes.
  absl::StatusOr<uint64_t> Replace(const std::string& batch, const std::string& version,
                                   const std::map<std::string, Fill>& files) const;
  absl::Status Remove(const std::string& batch) const;
  absl::StatusOr<uint64_t> Write(const std::string& directory, const std::string& name, const Fill& fill) const;

 private:
  std::filesystem::path root_;
  Descriptor lock_;
  std::string settings_;
};

}  // namespace fleetprof
