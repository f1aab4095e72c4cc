#include "query/metrics/families.h"

#include <absl/strings/str_join.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"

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
  for (const auto& [key, text] : sorted_) {
    (key_ += key) += kSeparator;
    (key_ += text) += kSeparator;
  }

  const auto [entry, is_first] = families_.try_emplace(name);
  Family& family = entry->second;
  if (is_first) family = {std::string(help), type};
  Series& added = family.series.emplace_back(Series{key_});
  const auto [sum, is_new] = family.values.try_emplace(added.labels, &added.value);
  *sum->second += value;
  if (!is_new) family.series.pop_back();
}

std::string Families::WritePiece(std::string_view name, const Family& family, size_t first) {
  std::vector<prometheus::MetricFamily> piece = {{std::string(name), first == 0 ? family.help : "", family.type}};
  piece[0].metric.resize(std::min(kPieceSeries, family.series.size() - first));
  auto series = family.series.begin() + static_cast<ptrdiff_t>(first);
  for (prometheus::ClientMetric& metric : piece[0].metric) {
    (family.type == prometheus::MetricType::Gauge ? metric.gauge.value : metric.counter.value) = series->value;
    std::string_view rest = series++->labels;
    metric.label.resize(std::ranges::count(rest, kSeparator) / 2);
    for (prometheus::ClientMetric::Label& label : metric.label) {
      label.name = TakeUntil(rest, kSeparator);
      label.value = TakeUntil(rest, kSeparator);
    }
  }
  std::string text = prometheus::TextSerializer().Serialize(piece);
  // The line with the type may come only once.
  if (first != 0) text.erase(0, text.find('\n') + 1);
  return text;
}

void Families::AppendTo(std::string& text) const {
  std::vector<std::pair<const decltype(families_)::value_type*, size_t>> pieces;
  for (const auto& entry : families_) {
    for (size_t first = 0; first < entry.second.series.size(); first += kPieceSeries)
      pieces.emplace_back(&entry, first);
  }
  std::vector<std::string> texts(pieces.size());
  OnAllCores(pieces.size(), [&](size_t i) {
    const auto& [entry, first] = pieces[i];
    texts[i] = WritePiece(entry->first, entry->second, first);
    return absl::OkStatus();
  }).IgnoreError();
  text += absl::StrJoin(texts, "");
}

}  // namespace fleetprof
