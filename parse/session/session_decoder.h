#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parse/session/decoded_record.h"
#include "proto/content_marks.h"

namespace fleetprof {

// The ordered step: turns the decoded records of one part into its rows. The rows depend only on the segments and
// their order. Every call, the constructor too, needs the part's lock.
class SessionDecoder {
 public:
  explicit SessionDecoder(PartWriter& part);

  // Both add what they did to `counters`.
  void Apply(DecodedRecord& record, pb::WorkerCounters& counters);
  // Writes what was held back. Nothing may follow.
  void Finish(pb::WorkerCounters& counters);

 private:
  // A large segment of which some fragments have come.
  struct PartialSegment {
    uint64_t offset = 0;
    uint64_t whole_size = 0;
    std::string data;
  };

  void ApplySegment(DecodedSegment& segment, pb::WorkerCounters& counters);
  void MarkContent(const DecodedSegment& segment);
  void SwitchClocks(const pb::ClockSnapshot& clocks);
  void AddFragment(const SegmentView& fragment, pb::WorkerCounters& counters);
  void GiveUpFragments();
  void KeepRaw(const DecodedSegment& segment);
  void NoteDamage(const SegmentView& source);
  void CountSegment(const DecodedSegment& segment, pb::WorkerCounters& counters);
  void Publish(pb::WorkerCounters& counters);

  void Measure();

  Session session_;
  // For the first part of a capture.
  std::optional<ContentMarker> content_;
  bool is_over_limit_ = false;
  // Indexed as Plugins(), and made at a plugin's first segment.
  std::vector<std::unique_ptr<Applier>> appliers_;
  std::vector<bool> has_sent_data_;
  PartialSegment partial_;
  uint64_t capture_bytes_ = 0;
};

}  // namespace fleetprof
