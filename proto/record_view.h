// Reads log records without copying their segments.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "proto/record.pb.h"

namespace fleetprof {

inline constexpr uint32_t kRecordFormatVersion = 1;
// Leaves room for Kafka's framing under the client's default limit of 1,000,000 bytes.
inline constexpr size_t kMaxRecordBytes = 990'000;
// Each costs a few hundred bytes to read, however small it is.
inline constexpr size_t kMaxRecordSegments = 65'536;
// Twice the largest buffer that hiprofiler gives a plugin.
inline constexpr size_t kMaxSegmentBytes = size_t{128} << 20;

// pb::Segment, pointing into bytes that someone else owns.
struct SegmentView {
  std::string_view data;
  uint64_t offset = 0;
  uint64_t whole_size = 0;
  uint64_t fragment_start = 0;
  std::string_view damage;

  bool is_fragment() const { return whole_size != 0; }
};

// pb::Record, with segments that point into the bytes that were parsed.
struct RecordView {
  pb::SessionHeader session;
  uint64_t sequence = 0;
  std::vector<SegmentView> segments;
  bool close = false;
  std::optional<pb::Seal> seal;
  std::optional<pb::Deletion> deletion;
  uint64_t capture_bytes = 0;

  // Only fleetprof itself writes these. They have no sequence number and no data.
  bool is_control() const { return seal || deletion; }
};

// Fails, naming the cause, unless `bytes` is a valid record of a format that this build knows.
absl::StatusOr<RecordView> ParseRecord(std::string_view bytes);

}  // namespace fleetprof
