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

absl::StatusOr<CounterPage> FillPage(Reading& reading, SeriesQuery query, std::string_view first_device,
                                     std::string_view key, uint32_t limit) {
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

}  // namespace

absl::StatusOr<Answer<CounterPage>> ReadCounterPage(const QueryService& queries, const Scope& scope,
                                                    const SeriesQuery& query, const std::string& after,
                                                    uint32_t limit) {
  std::string cursor;
  if (!absl::WebSafeBase64Unescape(after, &cursor))
    return absl::InvalidArgumentError("after is not the next of a page");
  std::string_view key = cursor;
  const std::string_view first_device = TakeUntil(key, '\0');
  const auto fill = [&](Reading& reading) { return FillPage(reading, query, first_device, key, limit); };
  // One device often fills a page, and then the rest of the fleet need not be listed.
  Scope narrowed = scope;
  narrowed.selector.set_device(std::string(first_device));
  if (first_device.empty()) {
    pb::DevicesRequest first;
    first.set_limit(1);
    Scope any_labels = scope;
    any_labels.selector.clear_label_matchers();
    FP_ASSIGN_OR_RETURN(const Answer<Fleet> fleet, queries.Devices(any_labels, first));
    if (!fleet.data.devices.empty()) narrowed.selector.set_device(fleet.data.devices[0].session().device());
  }
  if (!narrowed.selector.device().empty() && scope.selector.session_id().empty() &&
      OnlyDeviceOf(scope.selector).empty()) {
    FP_ASSIGN_OR_RETURN(Answer<CounterPage> of_one, queries.Ask(narrowed, Reader::Need::kSeries, fill));
    if (!of_one.data.next.empty() && of_one.coverage.complete()) return of_one;
  }
  return queries.Ask(scope, Reader::Need::kSeries, fill);
}

}  // namespace fleetprof
