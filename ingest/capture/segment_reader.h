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
  // A failure of its own, such as a full disk, after which its segments are not to be used.
  virtual absl::Status status() const { return {}; }
};

struct ReadOptions {
  // A look ahead may block for long, so a reader should hand on what it has first.
  bool growing = false;
  // Whether the programs that a file names may be read for their symbols. Never for a file that someone else sent.
  bool reads_local_symbols = false;
};

// Null, with nothing consumed, if the input is of another format. A failure if it is of this one, but cannot be used.
// The input must outlive the reader.
using MaybeReader = absl::StatusOr<std::unique_ptr<SegmentReader>>;

}  // namespace fleetprof
