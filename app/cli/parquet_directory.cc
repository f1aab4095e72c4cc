#include "app/cli/parquet_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "app/flags/command.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr std::string_view kVersionEnding = ".version";
constexpr uint64_t kLargestStateBytes = uint64_t{16} << 20;

// Readers of Hive's layout skip names that start so.
std::string StateFile(std::string_view name) { return fmt::format("{}/{}", kPartialWritesFolder, name); }
std::string VersionFile(const std::string& batch) { return StateFile(batch + std::string(kVersionEnding)); }
std::string ParquetFile(const std::string& folder, const std::string& name) {
  return fmt::format("{}/{}.parquet", folder, name);
}

}  // namespace

absl::StatusOr<ParquetDirectory> ParquetDirectory::Open(const std::string& path_or_url, const std::string& settings) {
  ParquetDirectory opened;
  absl::StatusOr<std::unique_ptr<Bucket>> bucket =
      Bucket::Open(path_or_url.find("://") == std::string::npos ? "file://" + path_or_url : path_or_url);
  if (!bucket.ok()) return UsageError(Within("--output", bucket.status()));
  opened.bucket_ = *std::move(bucket);
  FP_ASSIGN_OR_RETURN(const Bucket::Page state, opened.bucket_->List(StateFile(""), "", 1));
  FP_ASSIGN_OR_RETURN(const Bucket::Page any, state.objects.empty() ? opened.bucket_->List("", "", 1) : Bucket::Page());
  if (!any.objects.empty())
    return UsageError(fmt::format("{} has other files; give a new directory, or an earlier export", path_or_url));
  if (std::string_view url = opened.bucket_->url(); TakeUntil(url, '/') == "file:")
    FP_RETURN_IF_ERROR(opened.Lock(url.substr(1)));
  opened.bucket_->SweepPartialWrites(0);
  FP_RETURN_IF_ERROR(opened.LoadBatches());
  if (opened.batches_.empty()) FP_RETURN_IF_ERROR(opened.WriteState(StateFile("settings"), settings));
  FP_ASSIGN_OR_RETURN(opened.settings_, opened.bucket_->Get(StateFile("settings"), 0, kLargestStateBytes));
  return opened;
}

absl::Status ParquetDirectory::Lock(const std::filesystem::path& root) {
  FP_RETURN_IF_ERROR(MakeDirectories(root / StateFile("")));
  lock_ = Descriptor(open((root / StateFile("lock")).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  return errno == EWOULDBLOCK ? Error(Code::kUnavailable, "another export is writing to {}", root.string())
                              : ErrnoError("lock", root);
}

absl::Status ParquetDirectory::LoadBatches() {
  for (std::string after;;) {
    FP_ASSIGN_OR_RETURN(const Bucket::Page page, bucket_->List(StateFile(""), after, SIZE_MAX));
    for (const Bucket::Object& object : page.objects) {
      if (!object.name.ends_with(kVersionEnding)) continue;
      FP_ASSIGN_OR_RETURN(const std::string content, bucket_->Get(object.name, 0, kLargestStateBytes));
      std::string_view lines = content;
      Batch& batch = batches_[std::filesystem::path(object.name).stem()];
      batch.version = TakeUntil(lines, '\n');
      while (!lines.empty()) batch.folders.emplace(TakeUntil(lines, '\n'));
    }
    if (!page.has_more) return absl::OkStatus();
    after = page.objects.back().name;
  }
}

std::map<std::string, std::string> ParquetDirectory::versions() const {
  std::map<std::string, std::string> versions;
  for (const auto& [name, batch] : batches_) versions[name] = batch.version;
  return versions;
}

absl::Status ParquetDirectory::WriteState(const std::string& name, std::string_view content) {
  return bucket_->Put(name, [&](const ByteSink& sink) { return sink(content); }).status();
}

absl::Status ParquetDirectory::Save(const std::string& name, const Batch& batch) {
  return WriteState(VersionFile(name), fmt::format("{}\n{}", batch.version, fmt::join(batch.folders, "\n")));
}

absl::StatusOr<uint64_t> ParquetDirectory::Write(const std::string& folder, const std::string& name,
                                                 const FileFiller& fill) {
  return bucket_->Put(ParquetFile(folder, name), fill);
}

absl::StatusOr<uint64_t> ParquetDirectory::Replace(const std::string& batch, const std::string& version,
                                                   const std::map<std::string, FileFiller>& files) {
  Batch whole{version};
  for (const auto& [folder, fill] : files) whole.folders.insert(folder);
  Batch& changing = batches_[batch];
  changing.version = version.substr(0, version.find(' '));
  changing.folders.insert(whole.folders.begin(), whole.folders.end());
  FP_RETURN_IF_ERROR(Save(batch, changing));
  uint64_t bytes = 0;
  for (const auto& [folder, fill] : files) {
    FP_ASSIGN_OR_RETURN(const uint64_t written, Write(folder, batch, fill));
    bytes += written;
  }
  for (const std::string& folder : changing.folders) {
    if (!files.contains(folder)) FP_RETURN_IF_ERROR(bucket_->Delete(ParquetFile(folder, batch)));
  }
  FP_RETURN_IF_ERROR(Save(batch, whole));
  changing = std::move(whole);
  return bytes;
}

absl::Status ParquetDirectory::Remove(const std::string& batch) {
  FP_RETURN_IF_ERROR(Replace(batch, "", {}).status());
  FP_RETURN_IF_ERROR(bucket_->Delete(VersionFile(batch)));
  batches_.erase(batch);
  return absl::OkStatus();
}

}  // namespace fleetprof
