// The steps of all of a summary's series of one name, as a stored value. docs/formats.md has the layout.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "store/series/series_set.h"

namespace fleetprof {

// The steps of an hour's summary, and of a day's.
inline constexpr Nanos kFineStep = 5 * kMinute;
inline constexpr Nanos kCoarseStep = kHour;

// What summaries hold.
SeriesShape SummaryShape(Nanos step);

struct PageHead {
  Nanos step = 0;
  // As of RawTracks. Its times must be possible.
  TimeRange span = kNoTime;
  // Values of several parts held at once, so its sums, peaks and increases are wrong.
  bool is_tangled = false;
};

// `series` is from a set of SummaryShape.
std::string EncodePage(const PageHead& head, const std::map<SeriesId, SeriesSet::Points>& series);

// These fail with kDataLoss if the page is malformed.
absl::StatusOr<PageHead> ReadPageHead(std::string_view page);
// Adds the wanted series' steps that start in the range.
absl::Status AddPage(std::string_view page, const std::function<bool(const SeriesId&)>& is_wanted, TimeRange range,
                     SeriesSet& set);

}  // namespace fleetprof
