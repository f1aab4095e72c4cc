// Says why a question found nothing.
#pragma once

#include <set>
#include <string>

#include "query/series/series_reader.h"

namespace fleetprof {

// Such as "; did you mean a or b?". Empty if there are no names.
std::string SuggestNames(std::string_view wanted, const std::set<std::string>& names);

// Each adds a warning for every matcher that no known device, or no series of the plan, passes.
absl::Status ExplainNoSessions(const Reader& reader, const pb::Selector& selector, Coverage& coverage);
absl::Status ExplainNoSeries(Reading& reading, const SeriesQuery& query);

}  // namespace fleetprof
