#pragma once

#include <functional>
#include <vector>

#include "ingest/agent/log/line_batch.h"
#include "ingest/machine/regular_file.h"

namespace fleetprof::agent {

// An open log file, and how far it has been read. It keeps the name under which it was found, also once it is rotated.
class FollowedFile {
 public:
  // From its start, or else after its last whole line.
  static FollowedFile Begin(const std::string& path, RegularFile file, bool from_start);
  // The same file, if it still holds what was read up to that position: beside its path, or at one of `elsewhere`.
  static std::optional<FollowedFile> Resume(const pb::LogPositions::File& position,
                                            const std::vector<std::string>& elsewhere);
  // The copy that rotation has made of it beside its path. A file that is followed is none, however alike.
  static std::optional<FollowedFile> ResumeCopy(const pb::LogPositions::File& position,
                                                const std::function<bool(const struct stat&)>& is_followed);

  // False if it was truncated, even if it has grown again.
  bool HoldsWhatWasRead() const;
  // Whether the other holds what was read of this one, or begins as it does.
  bool IsCopiedBy(const RegularFile& other) const;
  uint64_t UnreadBytes() const;
  // Takes whole lines, of about that size in all. Returns whether there are more.
  bool Read(size_t max_bytes, LineBatch& batch);
  // For a file that is given up: a last line without an end.
  void ReadRest(LineBatch& batch);

  const pb::LogPositions::File& position() const { return position_; }
  bool Is(const struct stat& status) const {
    return status.st_ino == file_.status.st_ino && status.st_dev == file_.status.st_dev;
  }
  // On the steady clock.
  Nanos last_active() const { return last_active_; }
  void NoteActive() { last_active_ = SteadyNow(); }

 private:
  FollowedFile(const std::string& path, RegularFile file, uint64_t offset);

  void AddLine(std::string_view text, Nanos unix_ns, LineBatch& batch) const;

  RegularFile file_;
  pb::LogPositions::File position_;
  // The last bytes that were read.
  std::string tail_;
  Nanos last_active_ = SteadyNow();
};

}  // namespace fleetprof::agent
