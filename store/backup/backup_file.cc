#include "store/backup/backup_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>
#include <set>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"
#include "base/time.h"

namespace fleetprof {
namespace {

namespace fs = std::filesystem;

constexpr char kFormatMember[] = "fleetprof-backup";
constexpr char kBackupFormat[] = "1";
constexpr char kChecksumsMember[] = "checksums";
constexpr size_t kPieceBytes = size_t{256} << 10;

// Also keeps a file from being unpacked anywhere else.
bool BelongsInBackup(std::string_view name) {
  if (name == "log.name" || name == "worker.id") return true;
  if (!name.starts_with("store/") && !name.starts_with("log/")) return false;
  name.remove_prefix(name.find('/') + 1);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-'; };
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, is_plain);
}

class Checksum {
 public:
  Checksum() { XXH64_reset(state_.get(), 0); }
  void Add(std::string_view bytes) { XXH64_update(state_.get(), bytes.data(), bytes.size()); }
  // As xxhsum writes it.
  std::string Line(std::string_view name) const {
    return fmt::format("{:016x}  {}\n", XXH64_digest(state_.get()), name);
  }

 private:
  const std::unique_ptr<XXH64_state_t, decltype(&XXH64_freeState)> state_{XXH64_createState(), &XXH64_freeState};
};

class TarWriter {
 public:
  explicit TarWriter(const std::function<absl::Status(std::string_view)>& sink) : sink_(sink) {
    const auto write = [](archive* /*tar*/, void* data, const void* bytes, size_t size) -> la_ssize_t {
      TarWriter& self = *static_cast<TarWriter*>(data);
      if (self.sent_.ok()) self.sent_ = self.sink_({static_cast<const char*>(bytes), size});
      // Refusing would make libarchive leak its buffer.
      return static_cast<la_ssize_t>(size);
    };
    archive_write_set_format_pax_restricted(tar_.get());
    archive_write_set_bytes_per_block(tar_.get(), kPieceBytes);
    archive_write_set_bytes_in_last_block(tar_.get(), 1);
    FP_CHECK(archive_write_open(tar_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
  }
  // Closing would pad the last member, and make it look whole.
  ~TarWriter() { sent_.Update(absl::CancelledError()); }

  absl::Status AddText(const std::string& name, std::string_view text) {
    FP_RETURN_IF_ERROR(Begin(name, text.size()));
    return Check(archive_write_data(tar_.get(), text.data(), text.size()));
  }

  // Returns its line of the checksums.
  absl::StatusOr<std::string> AddFile(const std::string& name, const fs::path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat facts{};
    if (!file || fstat(file.get(), &facts) != 0) return ErrnoError("open", path);
    FP_RETURN_IF_ERROR(Begin(name, facts.st_size));
    Checksum checksum;
    std::string piece(kPieceBytes, '\0');
    while (const ssize_t size = read(file.get(), piece.data(), piece.size())) {
      if (size < 0) return ErrnoError("read", path);
      checksum.Add({piece.data(), static_cast<size_t>(size)});
      FP_RETURN_IF_ERROR(Check(archive_write_data(tar_.get(), piece.data(), size)));
    }
    return checksum.Line(name);
  }

  absl::Status Finish() { return Check(archive_write_close(tar_.get())); }

 private:
  absl::Status Begin(const std::string& name, uint64_t size) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), &archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | 0600);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    archive_entry_set_mtime(entry.get(), UnixNow() / kSecond, 0);
    return Check(archive_write_header(tar_.get(), entry.get()));
  }
  absl::Status Check(la_ssize_t result) const {
    FP_RETURN_IF_ERROR(sent_);
    return result >= 0 ? absl::OkStatus() : absl::InternalError("the backup cannot be packed");
  }

  const std::function<absl::Status(std::string_view)>& sink_;
  absl::Status sent_;
  const std::unique_ptr<archive, decltype(&archive_write_free)> tar_{archive_write_new(), &archive_write_free};
};

class TarReader {
 public:
  absl::Status Open(const std::string& file) {
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    archive_read_support_filter_xz(tar_.get());
    archive_read_support_filter_zstd(tar_.get());
    file_ = Descriptor(file == "-" ? dup(STDIN_FILENO) : open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_) return ErrnoError("open", file);
    if (archive_read_open_fd(tar_.get(), file_.get(), kPieceBytes) != ARCHIVE_OK ||
        Next().value_or("") != kFormatMember)
      return absl::InvalidArgumentError("it is not a backup of fleetprof");
    FP_ASSIGN_OR_RETURN(const std::string format, ReadText());
    if (Trim(format) == kBackupFormat) return absl::OkStatus();
    return Error(Code::kFailedPrecondition, "the backup has format {}, and this fleetprof reads format {}; upgrade it",
                 Printable(Trim(format).substr(0, 20)), kBackupFormat);
  }

  // The next member's name.
  absl::StatusOr<std::string> Next() {
    archive_entry* entry = nullptr;
    if (archive_read_next_header(tar_.get(), &entry) != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr)
      return Damaged();
    return archive_entry_pathname(entry);
  }

  absl::Status Read(const std::function<absl::Status(std::string_view)>& take) {
    std::string piece(kPieceBytes, '\0');
    while (const la_ssize_t size = archive_read_data(tar_.get(), piece.data(), piece.size())) {
      if (size < 0) return Damaged();
      FP_RETURN_IF_ERROR(take({piece.data(), static_cast<size_t>(size)}));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ReadText() {
    std::string text;
    FP_RETURN_IF_ERROR(Read([&](std::string_view piece) {
      return text.append(piece).size() <= size_t{64} << 20 ? absl::OkStatus() : Damaged();
    }));
    return text;
  }

 private:
  static absl::Status Damaged() { return absl::DataLossError("it is cut short or damaged"); }

  Descriptor file_;
  const std::unique_ptr<archive, decltype(&archive_read_free)> tar_{archive_read_new(), &archive_read_free};
};

// Returns its line of the checksums.
absl::StatusOr<std::string> UnpackMember(TarReader& tar, const std::string& name, const fs::path& directory) {
  if (!BelongsInBackup(name)) return Error(Code::kDataLoss, "it has a stray member '{}'", Printable(name));
  const fs::path path = directory / name;
  FP_RETURN_IF_ERROR(MakePrivateDirectory(path.parent_path()));
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return ErrnoError("create", path);
  Checksum checksum;
  uint64_t size = 0;
  FP_RETURN_IF_ERROR(tar.Read([&](std::string_view piece) {
    checksum.Add(piece);
    return file.WriteAt(std::exchange(size, size + piece.size()), piece) ? absl::OkStatus() : ErrnoError("write", path);
  }));
  if (fsync(file.get()) != 0) return ErrnoError("write", path);
  return checksum.Line(name);
}

}  // namespace

absl::Status WriteBackup(const fs::path& directory, const std::function<absl::Status(std::string_view)>& sink) {
  std::set<std::string> names;
  for (const char* folder : {"", "store/", "log/"}) {
    std::error_code error;
    for (fs::directory_iterator it(directory / folder, error), end; !error && it != end; it.increment(error)) {
      if (std::string name = folder + it->path().filename().string(); BelongsInBackup(name))
        names.insert(std::move(name));
    }
    if (error && error != std::errc::no_such_file_or_directory)
      return Error(Code::kUnavailable, "cannot list {}: {}", (directory / folder).string(), error.message());
  }
  TarWriter tar(sink);
  FP_RETURN_IF_ERROR(tar.AddText(kFormatMember, fmt::format("{}\n", kBackupFormat)));
  std::string checksums;
  for (const std::string& name : names) {
    FP_ASSIGN_OR_RETURN(const std::string line, tar.AddFile(name, directory / name));
    checksums += line;
  }
  FP_RETURN_IF_ERROR(tar.AddText(kChecksumsMember, checksums));
  return tar.Finish();
}

absl::Status UnpackBackup(const std::string& file, const fs::path& directory) {
  TarReader tar;
  FP_RETURN_IF_ERROR(tar.Open(file));
  for (std::string checksums;;) {
    FP_ASSIGN_OR_RETURN(const std::string name, tar.Next());
    if (name == kChecksumsMember) {
      FP_ASSIGN_OR_RETURN(const std::string expected, tar.ReadText());
      return expected == checksums ? absl::OkStatus()
                                   : absl::DataLossError("it is damaged: its checksums do not match");
    }
    FP_ASSIGN_OR_RETURN(const std::string line, UnpackMember(tar, name, directory));
    checksums += line;
  }
}

}  // namespace fleetprof
