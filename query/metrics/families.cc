#include "query/metrics/families.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/parallel.h"

namespace fleetprof {

void Families::Add(std::string_view name, prometheus::MetricType type, std::string_view help, double value,
                   const LabelViews& labels) {
  sorted_.clear();
  for (const auto& label : labels) {
    const auto place = std::ranges::lower_bound(sorted_, label.first, {}, &LabelViews::value_type::first);
    if (place == sorted_.end() || place->first != label.first) sorted_.insert(place, label);
  }
  std::erase_if(sorted_, [](const auto& label) { return label.second.empty(); });
  key_.clear();
  // No valid UTF-8 has that byte.
  for (const auto& [key, text] : sorted_) key_.append(key).append(1, '\xFF').append(text).append(1, '\xFF');

  const auto [family, is_first] = families_.try_emplace(name);
  prometheus::MetricFamily& exported = family->second.exported;
  if (is_first) exported = {std::string(name), std::string(help), type};
  const auto [place, is_new] = family->second.places.try_emplace(key_, exported.metric.size());
  if (is_new) {
    std::vector<prometheus::ClientMetric::Label>& own = exported.metric.emplace_back().label;
    own.reserve(sorted_.size());
    for (const auto& [key, text] : sorted_) own.push_back({std::string(key), std::string(text)});
  }
  prometheus::ClientMetric& metric = exported.metric[place->second];
  (type == prometheus::MetricType::Gauge ? metric.gauge.value : metric.counter.value) += value;
}

void Families::MoveTo(std::string& text) {
  std::vector<std::vector<prometheus::MetricFamily>> each(families_.size());
  auto next = each.begin();
  for (auto& [name, family] : std::exchange(families_, {})) next++->push_back(std::move(family.exported));
  std::vector<std::string> texts(each.size());
  OnAllCores(each.size(), [&](size_t i) {
    texts[i] = prometheus::TextSerializer().Serialize(std::exchange(each[i], {}));
    return absl::OkStatus();
  }).IgnoreError();
  for (const std::string& own : texts) text += own;
}

}  // namespace fleetprof
