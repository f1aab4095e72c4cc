#include "ingest/capture/file_source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/files.h"
#include "ingest/capture/section_header.h"

namespace fleetprof {
namespace {

using Descriptor = std::shared_ptr<const int>;

Descriptor Own(int descriptor) {
  return {new int(descriptor), [](const int* owned) {
            close(*owned);
            delete owned;
          }};
}

absl::StatusOr<Descriptor> OpenDescriptor(const std::filesystem::path& path, struct stat& info) {
  const int descriptor = path == kStandardInput ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return ErrnoError("open", path);
  Descriptor owned = Own(descriptor);
  if (fstat(descriptor, &info) != 0) return ErrnoError("examine", path);
  return owned;
}

template <typename Call>
absl::StatusOr<size_t> Retrying(std::string_view action, Call call) {
  while (true) {
    const ssize_t size = call();
    if (size >= 0) return size;
    if (errno != EINTR) return ErrnoError(action, "the input");
  }
}

absl::StatusOr<std::pair<Descriptor, uint64_t>> CopyToTemporaryFile(int pipe) {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "fleetprof-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return ErrnoError("create", path);
  const Descriptor copy = Own(descriptor);
  unlink(path.c_str());
  std::string buffer(size_t{1} << 16, '\0');
  for (uint64_t total = 0;;) {
    FP_ASSIGN_OR_RETURN(const size_t size, Retrying("read", [&] { return read(pipe, buffer.data(), buffer.size()); }));
    if (size == 0) return std::pair(copy, total);
    for (size_t done = 0; done < size;) {
      FP_ASSIGN_OR_RETURN(const size_t written, Retrying("keep a temporary copy of", [&] {
                            return write(descriptor, &buffer[done], size - done);
                          }));
      done += written;
    }
    total += size;
  }
}

class FileSource final : public ByteSource {
 public:
  FileSource(Descriptor descriptor, uint64_t size) : descriptor_(std::move(descriptor)), size_(size) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t wanted = std::min<uint64_t>(buffer.size(), size_ - position_);
    FP_ASSIGN_OR_RETURN(const size_t size, Retrying("read", [&] {
                          return pread(*descriptor_, buffer.data(), wanted, static_cast<off_t>(position_));
                        }));
    position_ += size;
    return size;
  }

 private:
  const Descriptor descriptor_;
  const uint64_t size_;
  uint64_t position_ = 0;
};

class FollowingSource final : public ByteSource {
 public:
  FollowingSource(Descriptor descriptor, bool is_file, FollowOptions options)
      : descriptor_(std::move(descriptor)), is_file_(is_file), options_(std::move(options)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const Nanos start = SteadyNow();
    if (start - last_wait_ > 2 * kPause && !Wait(0)) return 0;
    for (bool last_try = false;;) {
      if (Readable()) {
        FP_ASSIGN_OR_RETURN(const size_t size,
                            Retrying("read", [&] { return read(*descriptor_, buffer.data(), buffer.size()); }));
        position_ += size;
        if (size != 0 || !is_file_) return size;
      }
      if (last_try) return 0;
      last_try = is_file_ && (WriterHasFinished() || SteadyNow() - start > options_.idle_timeout);
      if (!last_try && !Wait(kPause)) return 0;
    }
  }

 private:
  static constexpr Nanos kPause = 100 * kMillisecond;
  static constexpr Nanos kSnapshotPatience = 5 * kSecond;

  bool Wait(Nanos pause) {
    last_wait_ = SteadyNow();
    if (!options_.on_wait()) return false;
    pollfd input{is_file_ ? -1 : *descriptor_, POLLIN, 0};
    poll(&input, 1, static_cast<int>(pause / kMillisecond));
    return true;
  }

  std::optional<SectionHeader> ReadHeader() const {
    std::string bytes(SectionHeader::kSize, '\0');
    bytes.resize(std::max<ssize_t>(pread(*descriptor_, bytes.data(), bytes.size(), 0), 0));
    return SectionHeader::Parse(bytes);
  }

  bool WriterHasFinished() const {
    const std::optional<SectionHeader> header = ReadHeader();
    return header && header->duration != 0;
  }

  bool Readable() const {
    pollfd input{*descriptor_, POLLIN, 0};
    if (!is_file_) return poll(&input, 1, 0) > 0;
    if (position_ != 0 || SteadyNow() - opened_ > std::min(kSnapshotPatience, options_.idle_timeout / 2)) return true;
    // The device writes a blank header first, and the clock snapshot, which every record must carry, a little later.
    const std::optional<SectionHeader> header = ReadHeader();
    return !header || header->clocks.boottime() != 0 || header->duration != 0;
  }

  const Descriptor descriptor_;
  const bool is_file_;
  const FollowOptions options_;
  const Nanos opened_ = SteadyNow();
  Nanos last_wait_ = opened_;
  uint64_t position_ = 0;
};

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  struct stat info{};
  FP_ASSIGN_OR_RETURN(Descriptor descriptor, OpenDescriptor(path, info));
  // Files in /sys, such as tracefs's `trace`, claim to be empty.
  if (S_ISREG(info.st_mode) && info.st_size != 0) return InputFile(std::move(descriptor), info.st_size);
  FP_ASSIGN_OR_RETURN(auto copy, CopyToTemporaryFile(*descriptor));
  return InputFile(std::move(copy.first), copy.second);
}

std::unique_ptr<ByteSource> InputFile::Read() const { return std::make_unique<FileSource>(descriptor_, size_); }

absl::StatusOr<std::unique_ptr<ByteSource>> FollowFile(const std::filesystem::path& path, FollowOptions options) {
  struct stat info{};
  FP_ASSIGN_OR_RETURN(Descriptor descriptor, OpenDescriptor(path, info));
  return std::make_unique<FollowingSource>(std::move(descriptor), S_ISREG(info.st_mode), std::move(options));
}

}  // namespace fleetprof
