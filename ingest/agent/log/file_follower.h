#pragma once

#include <list>
#include <vector>

#include "ingest/agent/log/followed_file.h"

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
  // Opens the matching files that are new.
  void Discover(const std::string& pattern, bool from_start);
  void Follow(const std::string& path, bool from_start);

  const std::vector<std::string> patterns_;
  // A rotated file comes before its successor.
  std::list<FollowedFile> files_;
  // As of the last look for new files.
  size_t rotated_ = 0;
  std::string trouble_;
};

}  // namespace fleetprof::agent
