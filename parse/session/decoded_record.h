// The stateless step. Thread-safe, and meant to run on many records at once.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parse/plugins/plugin.h"
#include "proto/record_view.h"

namespace fleetprof {

using SharedBytes = std::shared_ptr<const std::string>;

struct DecodedSegment {
  SegmentView source;
  // Empty if the envelope could not be read.
  std::string_view plugin_name;
  // Either both are set...
  const Plugin* plugin = nullptr;
  std::unique_ptr<Decoded> message;
  // ...or this, for a segment of kClocksPlugin...
  std::unique_ptr<pb::ClockSnapshot> clocks;
  // ...or this, for one of kContentPlugin...
  std::unique_ptr<pb::ContentMarks> content;
  // ...or this says why the segment is kept raw; `loss` is null if that is no loss. Fragments have neither.
  std::string reason;
  const Loss* loss = nullptr;
};

// `owner` holds the segment's bytes.
DecodedSegment DecodeSegment(const SegmentView& source, const SharedBytes& owner);

struct DecodedRecord {
  SharedBytes bytes;
  RecordView view;
  std::vector<DecodedSegment> segments;
};

// Fails only if the bytes are no record; a bad segment is not the record's fault.
absl::StatusOr<DecodedRecord> DecodeRecord(const SharedBytes& bytes);

}  // namespace fleetprof
