#pragma once

#include "ingest/capture/segment_reader.h"

// One line for each format, in the order in which they are tried: the function that its file defines, and whether the
// segments of a cut copy begin as those of the whole file do.
#define FP_FOR_EACH_FORMAT(X)    \
  X(MakeHtraceReader, true)      \
  X(MakePerfDataReader, false)   \
  X(MakePerfettoReader, false)   \
  X(MakeJsonReader, false)       \
  X(MakeNvidiaSmiReader, false)  \
  X(MakeTextReader, true)        \
  X(MakePerfScriptReader, false) \
  X(MakeFoldedReader, true)      \
  X(MakePprofReader, true)

namespace fleetprof {

#define FP_DECLARE_FORMAT(Make, keeps_order) MaybeReader Make(Lookahead& input, const ReadOptions& options);
FP_FOR_EACH_FORMAT(FP_DECLARE_FORMAT)

// For formats that lie inside others.
std::unique_ptr<SegmentReader> MakeInnerTextReader(Lookahead& input);
// `clocks` turns the samples' times into boot time.
MaybeReader MakeInnerPerfDataReader(Lookahead& input, const pb::ClockSnapshot& clocks);

}  // namespace fleetprof
