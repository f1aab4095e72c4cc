#pragma once

#include <map>
#include <string>

#include "store/read/part_reader.h"
#include "store/series/summary_page.h"

namespace fleetprof {

// A summary in memory.
struct BuiltSummary {
  pb::SummaryContents contents;
  // By name.
  std::map<std::string, std::string> pages;
};

// At the fine step. kResourceExhausted or kOutOfRange for a part that is best left as it is.
absl::StatusOr<BuiltSummary> SummarisePart(PartReader& part);

// They must be in order of time.
absl::StatusOr<BuiltSummary> MergeSummaries(std::vector<BuiltSummary> summaries, Nanos step);

}  // namespace fleetprof
