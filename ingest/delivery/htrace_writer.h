#pragma once

#include <filesystem>
#include <memory>

#include "ingest/delivery/segment_sink.h"
#include "proto/support/descriptor.h"

namespace fleetprof {

// Writes an .htrace file of one section, which never rolls. The file can be read after each Flush.
class HtraceWriter final : public SegmentSink {
 public:
  // Refuses to replace a file that holds anything.
  static absl::StatusOr<std::unique_ptr<HtraceWriter>> Create(const std::filesystem::path& path,
                                                              const pb::ClockSnapshot& clocks);

  absl::Status Add(const LiveSegment& segment) override { return AddWrapped(WrapSegment(segment, clocks_)); }
  // Takes a serialised ProfilerPluginData.
  absl::Status AddWrapped(std::string_view segment);
  absl::Status Flush() override { return Write(/*duration=*/0); }
  bool WantsRoll() override { return false; }
  absl::Status Roll() override { return Flush(); }
  absl::Status Close() override { return Close(BootNow() - static_cast<Nanos>(clocks_.boottime())); }
  absl::Status Close(Nanos duration);

 private:
  HtraceWriter(std::filesystem::path path, Descriptor file, pb::ClockSnapshot clocks);
  absl::Status Write(Nanos duration);

  const std::filesystem::path path_;
  const Descriptor file_;
  const pb::ClockSnapshot clocks_;
  std::string unwritten_;
  uint64_t length_;
  uint32_t segments_ = 0;
};

}  // namespace fleetprof
