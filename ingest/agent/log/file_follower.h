#pragma once

#include <list>
#include <set>
#include <vector>

#include "ingest/agent/log/followed_file.h"
#include "ingest/agent/log/rotated_files.h"

namespace fleetprof::agent {

// Follows the files that match some patterns, through rotation by rename or by copy and truncation.
class FileFollower {
 public:
  // Goes on from `saved`. The files of a pattern that it does not know are read from their end, unless `from_start`.
  FileFollower(std::vector<std::string> patterns, const pb::LogPositions& saved, bool from_start);

  void Poll(LineBatch& batch);
  void Save(pb::LogPositions& positions) const;
  // For people, with a file that it cannot read.
  std::string Describe() const;

 private:
  void Resume(const pb::LogPositions& saved);
  std::optional<FollowedFile> CopyOf(const pb::LogPositions::File& position);
  // Null if it is not followed.
  FollowedFile* Find(const struct stat& status);
  bool FollowsName(const std::string& path) const;
  // Opens the matching files that are new.
  void Discover(const std::string& pattern, bool from_start);
  void Follow(const std::string& path, bool from_start);
  // Opens the files that were begun and rotated since the last look.
  void FollowMissed(const std::string& pattern);
  void PutQuietFirst();

  const std::vector<std::string> patterns_;
  // A rotated file comes before its successor.
  std::list<FollowedFile> files_;
  // Those left out as rotated at the last look for new files, and at the one before.
  std::set<std::string> rotated_;
  std::set<std::string> rotated_before_;
  RotatedFiles rotated_files_;
  std::string trouble_;
};

}  // namespace fleetprof::agent
