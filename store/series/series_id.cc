#include "store/series/series_id.h"

#include "proto/track_names.h"

namespace fleetprof {

void PackSeriesLabel(std::string_view key, std::string_view value, std::string& packed) {
  value = value.substr(0, UINT16_MAX);
  packed.append(key)
      .append({'\0', static_cast<char>(value.size() >> 8), static_cast<char>(value.size())})
      .append(value);
}

std::optional<std::string_view> SeriesId::Find(std::string_view key) const {
  std::optional<std::string_view> found;
  for (const std::string_view packed : {std::string_view(labels), std::string_view(details)}) {
    ForEachSeriesLabel(packed, [&](std::string_view own, std::string_view value) {
      if (!found && own == key) found = value;
    });
  }
  return found;
}

bool SeriesId::Fits(const Matchers& matchers) const {
  return std::ranges::all_of(matchers, [&](const pb::Matcher& matcher) {
    const bool is_program = matcher.key() == tracks::kProgramLabel && !program().empty();
    return Accepts(matcher, is_program ? program() : Find(matcher.key()));
  });
}

Labels SeriesId::Unpack() const {
  Labels all;
  const auto add = [&](std::string_view key, std::string_view value) {
    AddLabel(all, std::string(key), std::string(value));
  };
  ForEachSeriesLabel(labels, add);
  ForEachSeriesLabel(details, add);
  return all;
}

std::string_view SeriesId::program() const {
  const std::optional<std::string_view> said = Find(tracks::kProgramLabel);
  return said ? *said : Find(tracks::kProcessLabel).value_or("");
}

std::string_view SeriesId::carrier() const {
  size_t size = labels.size();
  ForEachSeriesLabel(labels, [&](std::string_view key, std::string_view /*value*/) {
    if (key == tracks::kPidLabel) size = key.data() - labels.data();
  });
  return std::string_view(labels).substr(0, size);
}

std::optional<SeriesId> SeriesId::In(Grouping wider) const {
  if (wider == Grouping::kTrack || (wider == Grouping::kOverGpus && !Find(tracks::kGpuLabel))) return *this;
  SeriesId sum{wider, "", unit, is_real || tracks::IsLevel(unit), is_application};
  if (wider == Grouping::kOverGpus) {
    ForEachSeriesLabel(labels, [&](std::string_view key, std::string_view value) {
      if (key != tracks::kGpuLabel) PackSeriesLabel(key, value, sum.labels);
    });
    sum.details = details;
  } else if (wider == Grouping::kProgram) {
    if (!Find(tracks::kPidLabel)) return std::nullopt;
    PackSeriesLabel(tracks::kProgramLabel, program(), sum.labels);
  }
  return sum;
}

std::string SeriesId::PageKey(std::string_view name) const {
  std::string key(name);
  key.append(1, '\0').append(labels).append(1, '\0').append(unit);
  return key.append({'\0', static_cast<char>(is_real), static_cast<char>(is_application)});
}

}  // namespace fleetprof
