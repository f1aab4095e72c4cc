#pragma once

#include <functional>
#include <string>

#include "proto/record_view.h"

namespace fleetprof {

// Packs a session's segments into numbered records, and cuts those that are too large into fragments. Without calls
// to Flush, the same segments always give the same records, which is what lets a second publish be dropped.
class RecordPacker {
 public:
  // Changing this changes which segments a sequence number stands for, so file hashes are seeded with it.
  static constexpr size_t kPayloadBytes = size_t{512} << 10;

  using Emit = std::function<absl::Status(std::string record)>;

  // The header must be valid. Each method passes on the first failure of `emit`.
  RecordPacker(const pb::SessionHeader& header, Emit emit, size_t payload_bytes = kPayloadBytes);

  absl::Status Add(const SegmentView& segment);
  // Emits what is held, if anything.
  absl::Status Flush();
  // Emits the last record.
  absl::Status Close(uint64_t capture_bytes);

 private:
  void Begin();
  void Put(const SegmentView& piece);
  absl::Status EmitRecord();

  const std::string header_;
  const Emit emit_;
  const size_t payload_bytes_;
  uint64_t sequence_ = 0;
  std::string record_;
  size_t payload_start_ = 0;
  size_t segments_ = 0;
};

}  // namespace fleetprof
