#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "ingest/machine/regular_file.h"
#include "proto/log.pb.h"

namespace fleetprof::agent {

// The paths that match a pattern, in order.
std::vector<std::string> Matches(const std::string& pattern);

// The names within the pattern that it may have been rotated from: app.log for app.log.1 or app.log-20260131.
std::vector<std::string> BaseNames(const std::string& path, const std::string& pattern);

// Notices each rotated file once, however it is renamed later. For one thread.
class RotatedFiles {
 public:
  explicit RotatedFiles(const pb::LogPositions::Rotated& saved);

  struct Found {
    std::string base;
    RegularFile file;
  };
  // Those that are new and not empty, oldest first.
  std::vector<Found> FindNew(const std::string& pattern);
  void Save(pb::LogPositions::Rotated& saved) const;

 private:
  // When each was last seen, on the steady clock; by the hash of its inode, which is used again, and its first line.
  std::map<uint64_t, Nanos> known_;
  // Spares reading a file that has not changed: that hash, by its inode and the time of its last change.
  std::map<std::pair<ino_t, Nanos>, uint64_t> hashes_;
};

}  // namespace fleetprof::agent
