#pragma once

#include <filesystem>
#include <memory>

#include "base/descriptor.h"
#include "ingest/delivery/segment_sink.h"

namespace fleetprof {

// Writes an .htrace file of one section, which never rolls. The file can be read after each Flush.
class HtraceWriter final : public SegmentSink {
 public:
  // Refuses to replace a file that holds anything. The file keeps the device and labels of `session`.
  static absl::StatusOr<std::unique_ptr<HtraceWriter>> Create(const std::filesystem::path& path,
                                                              const pb::ClockSnapshot& clocks,
                                                              const pb::SessionHeader& session);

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
  // Of the section: its piece of the origin, where it starts, and how long it is.
  std::string origin_;
  uint64_t start_ = 0;
  uint64_t length_;
  uint32_t segments_ = 0;
};

}  // namespace fleetprof
