#include <fcntl.h>
#include <sys/stat.h>

#include <map>

#include "base/bucket/bucket.h"
#include "base/descriptor.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr std::string_view kPartialName = "partial-";

class DirectoryBucket final : public Bucket {
 public:
  explicit DirectoryBucket(std::filesystem::path root) : Bucket("file://" + root.string()), root_(std::move(root)) {}

  absl::Status Claim(bool is_first_use) override {
    is_claimed_ = true;
    return is_first_use ? MakeDurableDirectory(root_ / kPartialWritesFolder) : absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Put(const std::string& name, const FileFiller& fill) override {
    FP_RETURN_IF_ERROR(Begin(count().puts));
    const std::filesystem::path path = root_ / name;
    FP_RETURN_IF_ERROR(MakeDurableDirectory(root_ / kPartialWritesFolder));
    FP_RETURN_IF_ERROR(MakeDurableDirectory(path.parent_path()));
    const auto partial = root_ / kPartialWritesFolder / fmt::format("{}{}", kPartialName, RandomHex(16));
    FP_ASSIGN_OR_RETURN(const uint64_t bytes, WriteThenRename(partial, path, 0666, fill));
    FP_RETURN_IF_ERROR(SyncDirectory(path.parent_path()));
    return bytes;
  }

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t offset, uint64_t bytes) override {
    FP_RETURN_IF_ERROR(Begin(count().gets));
    const Descriptor file(open((root_ / name).c_str(), O_RDONLY | O_CLOEXEC));
    struct stat facts{};
    if (!file || fstat(file.get(), &facts) != 0) return ErrnoError("open", root_ / name);
    const auto size = static_cast<uint64_t>(facts.st_size);
    std::string content(std::min(bytes, size - std::min(size, offset)), '\0');
    for (size_t filled = 0; filled < content.size();) {
      const ssize_t got =
          pread(file.get(), &content[filled], content.size() - filled, static_cast<off_t>(offset + filled));
      if (got < 0) return ErrnoError("read", root_ / name);
      if (got == 0) content.resize(filled);
      filled += got;
    }
    return content;
  }

  absl::Status Delete(const std::string& name) override {
    FP_RETURN_IF_ERROR(Begin(count().deletes));
    const std::filesystem::path path = root_ / name;
    if (unlink(path.c_str()) != 0) return errno == ENOENT ? absl::OkStatus() : ErrnoError("remove", path);
    FP_RETURN_IF_ERROR(SyncDirectory(path.parent_path()));
    // As in S3, a folder goes with its last object.
    if (path.parent_path() != root_) rmdir(path.parent_path().c_str());
    return absl::OkStatus();
  }

  absl::StatusOr<Page> List(const std::string& folder, const std::string& after, size_t limit) override {
    FP_RETURN_IF_ERROR(Begin(count().lists));
    Page page;
    // Those that are left to look at; a folder's name ends with a slash.
    std::map<std::string, uint64_t> waiting = {{folder, 0}};
    while (!waiting.empty()) {
      auto next = waiting.extract(waiting.begin());
      if (next.key().empty() || next.key().ends_with('/')) {
        FP_RETURN_IF_ERROR(AddEntries(next.key(), after, waiting));
        continue;
      }
      page.has_more = page.objects.size() == limit;
      if (page.has_more) break;
      page.objects.push_back({std::move(next.key()), next.mapped()});
    }
    return page;
  }

  void SweepPartialWrites(Nanos age) override {
    const auto before = std::filesystem::file_time_type::clock::now() - std::chrono::nanoseconds(age);
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root_ / kPartialWritesFolder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code ignored;
      if (entry->path().filename().string().starts_with(kPartialName) && entry->last_write_time(ignored) <= before)
        unlink(entry->path().c_str());
    }
  }

 private:
  absl::Status Begin(std::atomic<uint64_t>& requests) const {
    ++requests;
    std::error_code ignored;
    if (!is_claimed_ || std::filesystem::is_directory(root_ / kPartialWritesFolder, ignored)) return absl::OkStatus();
    return Error(Code::kUnavailable, "{} has no folder {}; mount its disk, or if that was emptied, make the folder",
                 url(), kPartialWritesFolder);
  }

  static absl::Status MakeDurableDirectory(const std::filesystem::path& directory) {
    std::filesystem::path made;
    for (const std::filesystem::path& step : directory) {
      made /= step;
      if (std::error_code ignored; std::filesystem::is_directory(made, ignored)) continue;
      FP_RETURN_IF_ERROR(MakeDirectories(made));
      FP_RETURN_IF_ERROR(SyncDirectory(made.parent_path()));
    }
    return absl::OkStatus();
  }

  absl::Status AddEntries(const std::string& folder, const std::string& after,
                          std::map<std::string, uint64_t>& entries) const {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root_ / folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code vanished;
      const std::string name = folder + entry->path().filename().string();
      if (entry->is_directory(vanished)) {
        if (name + '/' > after || after.starts_with(name + '/')) entries[name + '/'] = 0;
      } else if (name > after) {
        if (const uint64_t bytes = entry->file_size(vanished); !vanished) entries[name] = bytes;
      }
    }
    errno = error.value();
    return error && errno != ENOENT ? ErrnoError("list", root_ / folder) : absl::OkStatus();
  }

  const std::filesystem::path root_;
  bool is_claimed_ = false;
};

}  // namespace

std::unique_ptr<Bucket> OpenDirectoryBucket(const std::filesystem::path& directory) {
  std::error_code ignored;
  const std::filesystem::path root = (std::filesystem::absolute(directory, ignored) / "").lexically_normal();
  return std::make_unique<DirectoryBucket>(root.parent_path());
}

}  // namespace fleetprof
