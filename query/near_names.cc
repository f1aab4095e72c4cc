#include "query/near_names.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <numeric>

namespace fleetprof {
namespace {

constexpr size_t kSuggestions = 3;
// Enough to know the usual names, and little enough for a dashboard that polls an empty answer.
constexpr size_t kDevicesToSample = 16;

// The fewest edits that make `wanted` a piece of `name`; and then how much longer the name is.
std::pair<size_t, size_t> DistanceOf(std::string_view wanted, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  for (size_t i = 0; i < wanted.size(); ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t k = 0; k < name.size(); ++k) {
      const size_t replaced = diagonal + (absl::ascii_tolower(wanted[i]) == absl::ascii_tolower(name[k]) ? 0 : 1);
      diagonal = std::exchange(row[k + 1], std::min({replaced, row[k] + 1, row[k + 1] + 1}));
    }
  }
  return {std::ranges::min(row), name.size()};
}

std::optional<std::string> Explain(std::string_view what, const pb::Matcher& matcher,
                                   const std::set<std::string>& values) {
  if (matcher.patterns().empty() ||
      std::ranges::any_of(values, [&](const std::string& value) { return Accepts(matcher, value); }))
    return std::nullopt;
  return fmt::format("no {} matches '{}'{}", what, fmt::join(matcher.patterns(), "' or '"),
                     SuggestNames(matcher.patterns(0), values));
}

}  // namespace

std::string SuggestNames(std::string_view wanted, const std::set<std::string>& names) {
  std::vector<std::pair<std::pair<size_t, size_t>, std::string_view>> ranks;
  ranks.reserve(names.size());
  for (const std::string& name : names) ranks.emplace_back(DistanceOf(wanted.substr(0, 64), name), name);
  std::ranges::sort(ranks);
  std::vector<std::string_view> nearest;
  for (size_t i = 0; i < std::min(ranks.size(), kSuggestions); ++i) nearest.push_back(ranks[i].second);
  return nearest.empty() ? "" : fmt::format("; the nearest: {}", fmt::join(nearest, ", "));
}

absl::Status ExplainNoSessions(const Reader& reader, const pb::Selector& selector, Coverage& coverage) {
  if (!selector.has_device_matcher() && selector.label_matchers().empty()) return absl::OkStatus();
  // The device may be in what the answer lacks.
  if (!coverage.complete()) return absl::OkStatus();
  pb::DevicesRequest of_all;
  of_all.set_without_gauges(true);
  pb::DevicesRequest request = of_all;
  *request.mutable_device_matcher() = selector.device_matcher();
  request.set_limit(1);
  FP_ASSIGN_OR_RETURN(const auto any, reader.ListOfAll(&BlockSource::Devices, request, 0));
  const auto has_one = [](const pb::DeviceList& list) { return !list.devices().empty(); };
  if (selector.label_matchers().empty() && std::ranges::any_of(any.second, has_one)) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const auto all, reader.ListOfAll(&BlockSource::Devices, of_all, 0));
  std::set<std::string> names;
  std::set<std::string> keys;
  std::map<std::string, std::set<std::string>> values;
  for (const pb::DeviceList& list : all.second) {
    for (const pb::DeviceInfo& device : list.devices()) {
      names.insert(device.session().device());
      for (const pb::Label& label : device.session().labels())
        values[*keys.insert(label.key()).first].insert(label.value());
    }
  }
  if (const auto why = Explain("device", selector.device_matcher(), names)) coverage.warnings.push_back(*why);
  for (const pb::Matcher& matcher : selector.label_matchers()) {
    if (!keys.contains(matcher.key()) && !matcher.patterns().empty()) {
      coverage.warnings.push_back(
          fmt::format("no device now has the label '{}'{}", matcher.key(), SuggestNames(matcher.key(), keys)));
    } else if (const auto why = Explain("device's present " + matcher.key(), matcher, values[matcher.key()])) {
      coverage.warnings.push_back(*why);
    }
  }
  return absl::OkStatus();
}

absl::Status ExplainNoSeries(Reading& reading, const SeriesQuery& query) {
  if (query.labels.empty() || query.names.empty()) return absl::OkStatus();
  std::vector<PlannedDevice> devices = ListPlannedDevices(reading);
  devices.resize(std::min(devices.size(), kDevicesToSample));
  FP_ASSIGN_OR_RETURN(
      const std::vector<Series> all,
      ReadAllSeries(reading, devices, {.names = query.names, .step = kWholeRange, .range = query.range}));
  for (const pb::Matcher& matcher : query.labels) {
    std::set<std::string> values;
    for (const Series& series : all) {
      const auto value = matcher.key() == "program" ? series.id.program() : series.id.Find(matcher.key());
      if (value) values.emplace(*value);
    }
    if (const auto why = Explain(matcher.key(), matcher, values); why && !all.empty()) reading.Warn(*why);
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
