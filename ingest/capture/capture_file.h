#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ingest/capture/segment_reader.h"

namespace fleetprof {

// The segments of one file of any kind that we read. Its content decides, never its name.
class CaptureFile {
 public:
  // kInvalidArgument, naming the cause, if the file is empty or no capture. See SegmentReader for `growing`.
  static absl::StatusOr<std::unique_ptr<CaptureFile>> Open(std::unique_ptr<ByteSource> source, bool growing = false);

  const pb::ClockSnapshot& clocks() const { return reader_->clocks(); }
  pb::SessionHeader origin() const { return reader_->origin(); }
  // Nothing at the end. Valid until the next call. Damage comes as segments; only input that cannot be used fails.
  absl::StatusOr<std::optional<SegmentView>> Next();
  // In unpacked bytes, as offsets are.
  uint64_t position() const { return input_->position(); }

 private:
  CaptureFile(std::unique_ptr<Lookahead> input, std::unique_ptr<SegmentReader> reader)
      : input_(std::move(input)), reader_(std::move(reader)) {}

  std::unique_ptr<Lookahead> input_;
  std::unique_ptr<SegmentReader> reader_;
  std::string early_end_;
};

}  // namespace fleetprof
