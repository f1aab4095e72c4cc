#include "ingest/agent/log/rotated_files.h"

#include <fnmatch.h>
#include <glob.h>
#include <xxhash.h>

#include <algorithm>

namespace fleetprof::agent {
namespace {

// A look may miss a file that is being renamed.
constexpr Nanos kForgetAfter = 10 * kMinute;
constexpr size_t kFirstLineBytes = 256;

Nanos TimeOf(const timespec& time) { return FromTimespec(time.tv_sec, time.tv_nsec); }

}  // namespace

std::vector<std::string> Matches(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::vector<std::string> BaseNames(const std::string& path, const std::string& pattern) {
  std::vector<std::string> bases;
  for (size_t at = path.find_last_not_of("0123456789.-") + 1; at < path.size(); ++at) {
    if (path[at] != '.' && path[at] != '-') continue;
    std::string base = path.substr(0, at);
    if (fnmatch(pattern.c_str(), base.c_str(), FNM_PATHNAME) == 0) bases.push_back(std::move(base));
  }
  return bases;
}

RotatedFiles::RotatedFiles(const pb::LogPositions::Rotated& saved) {
  for (const uint64_t hash : saved.files()) known_[hash] = SteadyNow();
}

std::vector<RotatedFiles::Found> RotatedFiles::FindNew(const std::string& pattern) {
  const Nanos now = SteadyNow();
  std::vector<Found> found;
  for (const std::string& path : Matches(pattern + "[-.][0-9]*")) {
    const std::vector<std::string> bases = BaseNames(path, pattern);
    struct stat status{};
    if (bases.empty() || stat(path.c_str(), &status) != 0 || status.st_size == 0) continue;
    if (const auto hash = hashes_.find({status.st_ino, TimeOf(status.st_ctim)}); hash != hashes_.end()) {
      known_[hash->second] = now;
      continue;
    }
    std::optional<RegularFile> file = RegularFile::Open(path);
    if (!file) continue;
    const std::string start = file->Read(0, kFirstLineBytes);
    const uint64_t hash =
        XXH3_64bits_withSeed(start.data(), std::min(start.find('\n'), start.size()), file->status.st_ino);
    hashes_[{file->status.st_ino, TimeOf(file->status.st_ctim)}] = hash;
    if (known_.insert_or_assign(hash, now).second) found.push_back({bases.front(), *std::move(file)});
  }
  std::erase_if(known_, [&](const auto& each) { return now - each.second > kForgetAfter; });
  if (hashes_.size() > (2 * known_.size()) + 16) hashes_.clear();
  // Within one tick of the file system's clock, a greater number is older.
  std::ranges::reverse(found);
  std::ranges::stable_sort(found, {}, [](const Found& each) { return TimeOf(each.file.status.st_mtim); });
  return found;
}

void RotatedFiles::Save(pb::LogPositions::Rotated& saved) const {
  for (const auto& [hash, seen] : known_) saved.add_files(hash);
}

}  // namespace fleetprof::agent
