#include "ingest/agent/log/file_follower.h"

#include <fnmatch.h>

#include <map>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxFollowedFiles = 256;
constexpr size_t kLogBytesPerPoll = size_t{4} << 20;
// Its writer goes on with a renamed file until it is told.
constexpr Nanos kRotatedFileWait = 30 * kSecond;

bool IsPacked(const std::string& path) {
  return path.ends_with(".gz") || path.ends_with(".xz") || path.ends_with(".zst") || path.ends_with(".bz2");
}

bool IsRegularFile(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

FileFollower::FileFollower(std::vector<std::string> patterns, const pb::LogPositions& saved, bool from_start)
    : patterns_(std::move(patterns)), rotated_files_(saved.rotated()) {
  Resume(saved);
  for (const std::string& pattern : patterns_) {
    const bool was_followed = std::ranges::count(saved.patterns(), pattern) != 0;
    Discover(pattern, from_start || was_followed);
    // What was rotated before the first look is left out.
    if (!was_followed || !saved.has_rotated()) rotated_files_.FindNew(pattern);
  }
}

void FileFollower::Resume(const pb::LogPositions& saved) {
  std::vector<std::string> matching;
  for (const std::string& pattern : patterns_) std::ranges::move(Matches(pattern), std::back_inserter(matching));
  // Copies are looked for last, when it is known which files are followed. Each goes after as many as came before it.
  std::vector<std::pair<const pb::LogPositions::File*, std::ptrdiff_t>> missing;
  for (const pb::LogPositions::File& position : saved.files()) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), position.path().c_str(), FNM_PATHNAME) == 0;
    };
    if (std::ranges::none_of(patterns_, matches)) continue;
    if (std::optional<FollowedFile> file = FollowedFile::Resume(position, matching)) {
      files_.push_back(*std::move(file));
    } else {
      missing.emplace_back(&position, std::ssize(files_));
    }
  }
  std::ptrdiff_t copies = 0;
  for (const auto& [position, before] : missing) {
    if (std::optional<FollowedFile> copy = CopyOf(*position))
      files_.insert(std::next(files_.begin(), before + copies++), *std::move(copy));
  }
}

std::optional<FollowedFile> FileFollower::CopyOf(const pb::LogPositions::File& position) {
  return FollowedFile::ResumeCopy(position, [&](const struct stat& status) { return Find(status) != nullptr; });
}

FollowedFile* FileFollower::Find(const struct stat& status) {
  const auto found = std::ranges::find_if(files_, [&](const FollowedFile& file) { return file.Is(status); });
  return found == files_.end() ? nullptr : &*found;
}

bool FileFollower::FollowsName(const std::string& path) const {
  return std::ranges::any_of(files_, [&](const FollowedFile& file) { return file.position().path() == path; });
}

void FileFollower::Discover(const std::string& pattern, bool from_start) {
  const auto follows_name = [&](const std::string& path) { return FollowsName(path); };
  for (const std::string& path : Matches(pattern)) {
    const std::vector<std::string> bases = FollowsName(path) ? std::vector<std::string>() : BaseNames(path, pattern);
    if (IsPacked(path) || std::ranges::any_of(bases, IsRegularFile)) {
      rotated_.insert(path);
    } else if (!bases.empty() && (rotated_before_.contains(path) || std::ranges::any_of(bases, follows_name))) {
      rotated_.insert(path);
      // Until it has a successor, only its saved position keeps a restart from taking it for a new file.
      struct stat status{};
      if (FollowedFile* const known = stat(path.c_str(), &status) == 0 ? Find(status) : nullptr) known->NoteActive();
    } else {
      Follow(path, from_start);
    }
  }
}

void FileFollower::FollowMissed(const std::string& pattern) {
  for (auto& [base, file] : rotated_files_.FindNew(pattern)) {
    const auto has_name = [&name = base](const FollowedFile& each) { return each.position().path() == name; };
    const auto is_original = [&, &copy = file](const FollowedFile& each) {
      return has_name(each) && each.IsCopiedBy(copy);
    };
    if (Find(file.status) != nullptr || std::ranges::any_of(files_, is_original)) continue;
    struct stat status{};
    const bool has_successor = stat(base.c_str(), &status) == 0;
    const auto successor =
        std::ranges::find_if(files_, [&](const auto& each) { return has_successor && each.Is(status); });
    files_.insert(successor, FollowedFile::Begin(base, std::move(file), /*from_start=*/true));
  }
}

void FileFollower::PutQuietFirst() {
  // By name, and the sort is stable, so a rotated file stays before its successor.
  std::map<std::string, uint64_t> unread;
  for (const FollowedFile& file : files_) unread[file.position().path()] += file.UnreadBytes();
  files_.sort([&](const FollowedFile& a, const FollowedFile& b) {
    return unread.at(a.position().path()) < unread.at(b.position().path());
  });
}

void FileFollower::Follow(const std::string& path, bool from_start) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
  if (FollowedFile* const known = Find(status)) return known->NoteActive();
  std::optional<RegularFile> file = RegularFile::Open(path);
  if (!file) {
    trouble_ = S_ISREG(status.st_mode) ? MessageOf(ErrnoError("read", path)) : path + " is no regular file";
  } else if (files_.size() >= kMaxFollowedFiles) {
    trouble_ = fmt::format("{} is past the limit of {} files", path, kMaxFollowedFiles);
  } else if (Find(file->status) == nullptr) {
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
    if (std::optional<FollowedFile> copy = CopyOf(file->position())) files_.insert(file, *std::move(copy));
    file = files_.erase(file);
  }
  const Nanos now = SteadyNow();
  trouble_.clear();
  rotated_before_ = std::exchange(rotated_, {});
  for (const std::string& pattern : patterns_) Discover(pattern, /*from_start=*/true);
  for (const std::string& pattern : patterns_) FollowMissed(pattern);
  // The rate limit then drops the lines of the noisy ones.
  PutQuietFirst();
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
  rotated_files_.Save(*positions.mutable_rotated());
}

std::string FileFollower::Describe() const {
  std::string text = Counted(files_.size(), "file");
  if (!rotated_.empty()) text += fmt::format(", leaving out {} as rotated", rotated_.size());
  return trouble_.empty() ? text : fmt::format("{}; {}", text, trouble_);
}

}  // namespace fleetprof::agent
