#pragma once

#include <map>
#include <set>

#include "base/bucket/bucket.h"
#include "base/descriptor.h"

namespace fleetprof {

// The files of a Parquet export, in a directory or a bucket. Sessions are in batches, and a batch's rows in files
// TABLE/day=DAY/BATCH.parquet, each of which is replaced in one step. `_fleetprof/` has each batch's version and the
// folders of its files. The version is cut at its space while they change, so that what a kill has interrupted is done
// again. It is for one process at a time, which only a directory can enforce, and for one thread.
class ParquetDirectory {
 public:
  // Fails unless it is new, empty or an export. One without a batch gets those `settings`.
  static absl::StatusOr<ParquetDirectory> Open(const std::string& path_or_url, const std::string& settings);

  // Those of its first export.
  const std::string& settings() const { return settings_; }
  std::map<std::string, std::string> versions() const;

  // `files` are by their folders, and are all that the batch has afterwards. Gives their bytes.
  absl::StatusOr<uint64_t> Replace(const std::string& batch, const std::string& version,
                                   const std::map<std::string, FileFiller>& files);
  absl::Status Remove(const std::string& batch);
  absl::StatusOr<uint64_t> Write(const std::string& folder, const std::string& name, const FileFiller& fill);

 private:
  struct Batch {
    std::string version;
    std::set<std::string> folders;
  };

  absl::Status Lock(const std::filesystem::path& root);
  absl::Status LoadBatches();
  absl::Status Save(const std::string& name, const Batch& batch);
  absl::Status WriteState(const std::string& name, std::string_view content);

  std::unique_ptr<Bucket> bucket_;
  Descriptor lock_;
  std::string settings_;
  std::map<std::string, Batch> batches_;
};

}  // namespace fleetprof
