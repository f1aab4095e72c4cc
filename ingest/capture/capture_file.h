#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ingest/capture/segment_reader.h"
#include "proto/content_marks.h"

namespace fleetprof {

// The segments of one file of any kind that we read. Its content decides, never its name.
class CaptureFile {
 public:
  // kInvalidArgument, naming the cause, if the file is empty or no capture.
  static absl::StatusOr<std::unique_ptr<CaptureFile>> Open(std::unique_ptr<ByteSource> source,
                                                           const ReadOptions& options = {});

  const pb::ClockSnapshot& clocks() const { return reader_->clocks(); }
  pb::SessionHeader origin() const { return reader_->origin(); }
  // Nothing at the end. Valid until the next call. Damage comes as segments; only input that cannot be used fails.
  absl::StatusOr<std::optional<SegmentView>> Next();
  // In unpacked bytes, as offsets are.
  uint64_t position() const { return input_->position(); }

 private:
  explicit CaptureFile(std::unique_ptr<Lookahead> input) : input_(std::move(input)) {}

  absl::Status ChooseReader(const ReadOptions& options);

  std::unique_ptr<Lookahead> input_;
  std::unique_ptr<SegmentReader> reader_;
  std::string early_end_;
  // Of the file's own bytes, for a format whose segments cannot stand for them.
  pb::ContentMarks marks_;
  std::optional<ContentMarker> marker_{marks_};
  std::string marks_segment_;
};

}  // namespace fleetprof
