#pragma once

#include <memory>
#include <optional>

#include "ingest/capture/byte_source.h"
#include "proto/record_view.h"

namespace fleetprof {

// Turns one kind of file into segments. Bytes that have to be skipped come out too, as a segment with `damage` set.
class SegmentReader {
 public:
  virtual ~SegmentReader() = default;

  // Nothing at the end of the input, whose status() says whether that was its true end. Valid until the next call.
  virtual std::optional<SegmentView> Next() = 0;
  // That of the last segment, and before the first, that of the first.
  virtual const pb::ClockSnapshot& clocks() const { return pb::ClockSnapshot::default_instance(); }
  // The device and labels that the file itself names.
  virtual pb::SessionHeader origin() const { return {}; }
};

// In all, `input` must outlive the reader, and `growing` means that a look ahead may block for long, so that a reader
// should hand on what it has first.

// `input` must start with a whole section header.
std::unique_ptr<SegmentReader> MakeHtraceReader(Lookahead& input, bool growing);

// Null, with nothing consumed, if `input` does not start like a text trace.
std::unique_ptr<SegmentReader> MakeTextReader(Lookahead& input, bool growing, bool may_be_a_page = true);

// The same for profiles. These fail if it is of their kind, but cannot be used.
absl::StatusOr<std::unique_ptr<SegmentReader>> MakePprofReader(Lookahead& input);
absl::StatusOr<std::unique_ptr<SegmentReader>> MakeFoldedReader(Lookahead& input, bool growing);

}  // namespace fleetprof
