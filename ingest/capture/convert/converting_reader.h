// For formats that are not stored as they are, but turned into our own messages.
#pragma once

#include <deque>

#include "ingest/capture/segment_reader.h"
#include "ingest/profile/profile_encoder.h"

namespace fleetprof {

// The segments that a reader has made and not yet handed on.
class SegmentQueue {
 public:
  void Add(std::string_view plugin, std::string_view payload);
  void AddSegment(std::string_view segment) { segments_.push_back({std::string(segment), offset_}); }
  // Takes what the encoder has, after which its ids may no longer hold.
  void AddProfile(ProfileEncoder& encoder);
  // Only the first MiB of `bytes` is kept.
  void AddDamage(std::string reason, uint64_t offset, std::string_view bytes = {});
  // Where in the file the next segments are from. It never goes back.
  void Reach(uint64_t offset) { offset_ = std::max(offset_, offset); }
  // Only the first call counts.
  void SetWallTime(Nanos boot_ns, Nanos unix_ns);
  void Fail(const absl::Status& status) { status_.Update(status); }

 private:
  friend class ConvertingReader;

  struct Segment {
    std::string data;
    uint64_t offset = 0;
    std::string damage;
  };

  std::deque<Segment> segments_;
  uint64_t offset_ = 0;
  pb::ClockSnapshot clocks_;
  absl::Status status_;
};

// Whether a file can be used is judged by its first segment, so a reader that must read all before it has one should
// begin with an empty one.
class ConvertingReader : public SegmentReader {
 public:
  std::optional<SegmentView> Next() final;
  const pb::ClockSnapshot& clocks() const final { return out_.clocks_; }
  absl::Status status() const final { return out_.status_; }

 protected:
  // Goes on for a bounded number of segments, perhaps none. False if there will be no more.
  virtual bool Step() = 0;

  SegmentQueue out_;

 private:
  SegmentQueue::Segment current_;
  bool has_ended_ = false;
};

}  // namespace fleetprof
