#include "ingest/agent/log/followed_file.h"

#include <xxhash.h>

#include <filesystem>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// A longer line is sent in pieces.
constexpr size_t kMaxLogLineBytes = size_t{16} << 10;
constexpr size_t kFingerprintBytes = 1024;
constexpr size_t kLogReadBytes = size_t{64} << 10;

std::string BytesBefore(const RegularFile& file, uint64_t offset, uint64_t most) {
  return file.Read(offset - std::min(offset, most), std::min(offset, most));
}

uint64_t Fingerprint(std::string_view tail) { return XXH3_64bits(tail.data(), tail.size()); }

bool Holds(const RegularFile& file, const pb::LogPositions::File& position) {
  return Fingerprint(BytesBefore(file, position.offset(), kFingerprintBytes)) == position.fingerprint();
}

}  // namespace

FollowedFile::FollowedFile(const std::string& path, RegularFile file, uint64_t offset)
    : file_(std::move(file)), tail_(BytesBefore(file_, offset, kFingerprintBytes)) {
  position_.set_path(path);
  position_.set_inode(file_.status.st_ino);
  position_.set_offset(offset);
  position_.set_fingerprint(Fingerprint(tail_));
}

FollowedFile FollowedFile::Begin(const std::string& path, RegularFile file, bool from_start) {
  const uint64_t end = from_start ? 0 : file.status.st_size;
  const std::string last = BytesBefore(file, end, kMaxLogLineBytes);
  return {path, std::move(file), end - (last.size() - (last.rfind('\n') + 1))};
}

std::optional<FollowedFile> FollowedFile::Resume(const pb::LogPositions::File& position,
                                                 const std::vector<std::string>& elsewhere) {
  const auto resume_at = [&](const std::string& path) -> std::optional<FollowedFile> {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || status.st_ino != position.inode()) return std::nullopt;
    std::optional<RegularFile> file = RegularFile::Open(path);
    if (!file || file->status.st_ino != position.inode() || !Holds(*file, position)) return std::nullopt;
    return FollowedFile(position.path(), *std::move(file), position.offset());
  };
  if (std::optional<FollowedFile> same = resume_at(position.path())) return same;
  // Where nothing was read, only the name tells it from a new file that was given its inode.
  const bool was_read = position.offset() != 0;
  std::vector<std::string> others = was_read ? elsewhere : std::vector<std::string>();
  const std::filesystem::path path = position.path();
  for (const std::string& name : ListDirectory(path.parent_path())) {
    if (was_read || name.starts_with(path.stem().string())) others.push_back(path.parent_path() / name);
  }
  for (const std::string& other : others) {
    if (std::optional<FollowedFile> renamed = resume_at(other)) return renamed;
  }
  return std::nullopt;
}

std::optional<FollowedFile> FollowedFile::ResumeCopy(const pb::LogPositions::File& position,
                                                     const std::function<bool(const struct stat&)>& is_followed) {
  // Where nothing was read, every file would pass for the copy.
  if (position.offset() == 0) return std::nullopt;
  const std::filesystem::path path = position.path();
  std::optional<RegularFile> copy;
  for (const std::string& name : ListDirectory(path.parent_path())) {
    if (!name.starts_with(path.stem().string())) continue;
    std::optional<RegularFile> file = RegularFile::Open(path.parent_path() / name);
    if (!file || is_followed(file->status) || !Holds(*file, position)) continue;
    if (!copy || file->status.st_mtime > copy->status.st_mtime) copy = std::move(file);
  }
  return copy ? std::optional(FollowedFile(path, *std::move(copy), position.offset())) : std::nullopt;
}

bool FollowedFile::HoldsWhatWasRead() const { return Holds(file_, position_); }

bool FollowedFile::IsCopiedBy(const RegularFile& other) const {
  // Rotation that copies leaves the original under its name.
  struct stat named{};
  if (stat(position_.path().c_str(), &named) != 0 || !Is(named)) return false;
  return (position_.offset() != 0 && Holds(other, position_)) ||
         file_.Read(0, kFingerprintBytes).starts_with(other.Read(0, kFingerprintBytes));
}

uint64_t FollowedFile::UnreadBytes() const {
  struct stat status{};
  if (fstat(file_.descriptor.get(), &status) != 0) return 0;
  return std::max<uint64_t>(status.st_size, position_.offset()) - position_.offset();
}

bool FollowedFile::Read(size_t max_bytes, LineBatch& batch) {
  const Nanos now = UnixNow();
  for (const uint64_t enough = position_.offset() + max_bytes; position_.offset() < enough;) {
    // With the tail in the same call, so that a truncation cannot slip in between.
    const std::string bytes = file_.Read(position_.offset() - tail_.size(), tail_.size() + kLogReadBytes);
    if (!bytes.starts_with(tail_)) return false;
    size_t at = tail_.size();
    while (true) {
      const std::string_view rest = std::string_view(bytes).substr(at, kMaxLogLineBytes + 1);
      const size_t end = rest.find('\n');
      if (end == std::string_view::npos && rest.size() <= kMaxLogLineBytes) break;
      AddLine(rest.substr(0, std::min(end, kMaxLogLineBytes)), now, batch);
      at += end == std::string_view::npos ? kMaxLogLineBytes : end + 1;
    }
    if (at == tail_.size()) return false;
    position_.set_offset(position_.offset() + at - tail_.size());
    tail_ = bytes.substr(at - std::min(at, kFingerprintBytes), std::min(at, kFingerprintBytes));
    position_.set_fingerprint(Fingerprint(tail_));
    NoteActive();
  }
  return true;
}

void FollowedFile::ReadRest(LineBatch& batch) {
  AddLine(file_.Read(position_.offset(), kMaxLogLineBytes), UnixNow(), batch);
}

void FollowedFile::AddLine(std::string_view text, Nanos unix_ns, LineBatch& batch) const {
  // A writer that does not append leaves a hole after its file was truncated.
  text.remove_prefix(std::min(text.find_first_not_of('\0'), text.size()));
  if (text.ends_with('\r')) text.remove_suffix(1);
  pb::LogData::Line* const line = text.empty() ? nullptr : batch.Add();
  if (line == nullptr) return;
  line->set_unix_ns(unix_ns);
  line->set_tag(position_.path());
  line->set_text(std::string(text));
}

}  // namespace fleetprof::agent
