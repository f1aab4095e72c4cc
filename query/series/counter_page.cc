#include "query/series/counter_page.h"

#include <absl/strings/escaping.h>

#include "base/text.h"

namespace fleetprof {
namespace {

// Adds a device's series after the query's key, until there are `wanted`.
absl::Status AddOfDevice(Reading& reading, const PlannedDevice& device, SeriesQuery query, size_t wanted,
                         std::vector<Series>& page) {
  const bool has_names = !query.names.empty();
  TrackNames names;
  if (!has_names) {
    FP_ASSIGN_OR_RETURN(names, ReadTrackNames(reading, {&device, 1}));
  }
  auto name = names.lower_bound({query.after.substr(0, query.after.find('\0')), ""});
  do {
    query.limit = wanted - page.size();
    if (!has_names) query.names.clear();
    // With labels, few of a name's series may pass.
    for (size_t series = 0; name != names.end() &&
                            (series < query.limit || !query.labels.empty() || name->first.first == query.names.back());
         ++name) {
      if (query.names.empty() || query.names.back() != name->first.first) query.names.push_back(name->first.first);
      series += name->second;
    }
    if (query.names.empty()) break;
    FP_ASSIGN_OR_RETURN(std::vector<Series> found, ReadAllSeries(reading, {&device, 1}, query));
    found.resize(std::min<size_t>(found.size(), query.limit));
    std::ranges::move(found, std::back_inserter(page));
  } while (name != names.end() && page.size() < wanted);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CounterPage> ReadCounterPage(Reading& reading, SeriesQuery query, const std::string& after,
                                            uint32_t limit) {
  std::string cursor;
  if (!absl::WebSafeBase64Unescape(after, &cursor))
    return absl::InvalidArgumentError("after is not the next of a page");
  std::string_view key = cursor;
  const std::string_view first_device = TakeUntil(key, '\0');
  query.step = kWholeRange;
  CounterPage page;
  for (const PlannedDevice& device : ListPlannedDevices(reading)) {
    if (device.name < first_device) continue;
    query.after = device.name == first_device ? key : "";
    // One more, to learn whether there is a next page.
    FP_RETURN_IF_ERROR(AddOfDevice(reading, device, query, size_t{limit} + 1, page.series));
    if (page.series.size() <= limit) continue;
    page.series.pop_back();
    const Series& last = page.series.back();
    page.next = absl::WebSafeBase64Escape(last.device + '\0' + last.id.PageKey(last.name));
    break;
  }
  return page;
}

}  // namespace fleetprof
