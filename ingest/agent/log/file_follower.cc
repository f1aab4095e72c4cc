#include "ingest/agent/log/file_follower.h"

#include <fnmatch.h>
#include <glob.h>

#include "proto/support/files.h"
#include "proto/support/text.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxFollowedFiles = 256;
constexpr size_t kLogBytesPerPoll = size_t{4} << 20;
// Its writer goes on with a renamed file until it is told.
constexpr Nanos kRotatedFileWait = 30 * kSecond;

std::vector<std::string> Matches(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// Whether it is packed, or is app.log.1 or app.log-20260131 to a pattern that also matches app.log.
bool IsRotated(const std::string& path, const std::string& pattern) {
  for (const char* ending : {".gz", ".xz", ".zst", ".bz2"}) {
    if (path.ends_with(ending)) return true;
  }
  const size_t ending = path.find_last_not_of("0123456789.-") + 1;
  const size_t separator = path.find_first_of(".-", ending);
  return separator != std::string::npos &&
         fnmatch(pattern.c_str(), path.substr(0, separator).c_str(), FNM_PATHNAME) == 0;
}

}  // namespace

FileFollower::FileFollower(std::vector<std::string> patterns, const pb::LogPositions& saved, bool from_start)
    : patterns_(std::move(patterns)) {
  for (const pb::LogPositions::File& position : saved.files()) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), position.path().c_str(), FNM_PATHNAME) == 0;
    };
    if (std::ranges::none_of(patterns_, matches)) continue;
    if (std::optional<FollowedFile> file = FollowedFile::Resume(position)) files_.push_back(*std::move(file));
  }
  for (const std::string& pattern : patterns_)
    Discover(pattern, from_start || std::ranges::count(saved.patterns(), pattern) != 0);
}

void FileFollower::Discover(const std::string& pattern, bool from_start) {
  for (const std::string& path : Matches(pattern)) {
    if (IsRotated(path, pattern)) {
      ++rotated_;
    } else {
      Follow(path, from_start);
    }
  }
}

void FileFollower::Follow(const std::string& path, bool from_start) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
  const auto find = [&](const struct stat& wanted) {
    return std::ranges::find_if(files_, [&](const FollowedFile& file) { return file.Is(wanted); });
  };
  if (const auto known = find(status); known != files_.end()) return known->NoteActive();
  std::optional<RegularFile> file = RegularFile::Open(path);
  if (!file) {
    trouble_ = S_ISREG(status.st_mode) ? MessageOf(ErrnoError("read", path)) : path + " is no regular file";
  } else if (files_.size() >= kMaxFollowedFiles) {
    trouble_ = fmt::format("{} is past the limit of {} files", path, kMaxFollowedFiles);
  } else if (find(file->status) == files_.end()) {
    files_.push_back(FollowedFile::Begin(path, *std::move(file), from_start));
  }
}

void FileFollower::Poll(LineBatch& batch) {
  // A truncated file gives its place to its copy, and is then found as a new one.
  for (auto file = files_.begin(); file != files_.end();) {
    if (file->HoldsWhatWasRead()) {
      ++file;
      continue;
    }
    if (std::optional<FollowedFile> copy = FollowedFile::Resume(file->position()))
      files_.insert(file, *std::move(copy));
    file = files_.erase(file);
  }
  const Nanos now = SteadyNow();
  trouble_.clear();
  rotated_ = 0;
  for (const std::string& pattern : patterns_) Discover(pattern, /*from_start=*/true);
  size_t left = kLogBytesPerPoll;
  size_t waiting = files_.size();
  files_.remove_if([&](FollowedFile& file) {
    const uint64_t before = file.position().offset();
    // What one file leaves of its share goes to those after it.
    const bool has_more = file.Read(std::max<size_t>(left / waiting--, 1), batch);
    left -= std::min(left, file.position().offset() - before);
    const bool is_done = !has_more && now - file.last_active() > kRotatedFileWait;
    if (is_done) file.ReadRest(batch);
    return is_done;
  });
}

void FileFollower::Save(pb::LogPositions& positions) const {
  positions.mutable_patterns()->Assign(patterns_.begin(), patterns_.end());
  for (const FollowedFile& file : files_) *positions.add_files() = file.position();
}

std::string FileFollower::Describe() const {
  std::string text = Counted(files_.size(), "file");
  if (rotated_ != 0) text += fmt::format(", leaving out {} as rotated", rotated_);
  return trouble_.empty() ? text : fmt::format("{}; {}", text, trouble_);
}

}  // namespace fleetprof::agent
