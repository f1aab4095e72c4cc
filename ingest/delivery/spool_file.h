// The format of the spool's files; docs/formats.md describes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof::spool_file {

inline constexpr size_t kMaxHeaderBytes = 256;

std::string MakeHeader(std::string_view session_id);

struct Header {
  std::string session_id;
  size_t size = 0;
};
// kFailedPrecondition for a newer format, and kDataLoss if it is no header.
absl::StatusOr<Header> ParseHeader(std::string_view bytes);

// Makes the frames of one file. An agent's records hardly differ from second to second, so most are packed against an
// earlier one of the file, their base. A damaged base takes up to kRecordsOfABase records with it.
class FrameMaker {
 public:
  static constexpr int kRecordsOfABase = 30;

  std::string Make(std::string_view record, Nanos unix_ns);

 private:
  std::string base_;
  // Of the base's frame.
  std::string checksum_;
  int records_ = 0;
};

struct Frame {
  std::string_view checksum;
  // That of its base; empty if it needs none.
  std::string_view base;
  std::string_view packed;
  Nanos unix_ns = 0;
};
// Takes the next whole frame off the front. `damaged` says whether bytes before it, or before the end, were no frame.
std::optional<Frame> TakeFrame(std::string_view& bytes, bool& damaged);

// Unpacks the frames of one file, which must outlive it.
class FrameUnpacker {
 public:
  // For each frame in turn, also for one that is not unpacked.
  void Note(const Frame& frame);
  // Of the frame that was noted last. Empty if it or its base is damaged.
  std::string Unpack(const Frame& frame);

 private:
  Frame base_frame_;
  std::optional<std::string> base_;
};

}  // namespace fleetprof::spool_file
