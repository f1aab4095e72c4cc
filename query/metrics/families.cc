#include "query/metrics/families.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace fleetprof {
namespace {

void AppendLabelValue(std::string_view value, std::string& text) {
  const auto is_special = [](char c) { return c == '\\' || c == '"' || c == '\n'; };
  while (true) {
    const size_t plain = std::ranges::find_if(value, is_special) - value.begin();
    text += value.substr(0, plain);
    if (plain == value.size()) return;
    text += '\\';
    text += value[plain] == '\n' ? 'n' : value[plain];
    value.remove_prefix(plain + 1);
  }
}

void AppendSampleValue(double value, std::string& text) {
  std::array<char, 32> digits;
  // Sums can overflow, and Prometheus refuses a whole scrape for "-nan".
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : (value > 0 ? "+Inf" : "-Inf");
  } else if (std::abs(value) < 1e18 && value == std::trunc(value)) {
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value)).ptr);
  } else {
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
}

}  // namespace

void Families::Add(std::string_view name, std::string_view type, std::string_view help, double value,
                   const LabelViews& labels) {
  sorted_.clear();
  for (const auto& label : labels) {
    const auto place = std::ranges::lower_bound(sorted_, label.first, {}, &LabelViews::value_type::first);
    if (place == sorted_.end() || place->first != label.first) sorted_.insert(place, label);
  }
  written_.clear();
  for (const auto& [key, text] : sorted_) {
    if (text.empty()) continue;
    written_ += written_.empty() ? '{' : ',';
    written_.append(key).append("=\"");
    AppendLabelValue(text, written_);
    written_ += '"';
  }
  if (!written_.empty()) written_ += '}';

  Family& family = families_[name];
  family.type = type;
  family.help = help;
  if (const auto known = family.values.find(written_); known != family.values.end()) {
    *known->second += value;
  } else {
    auto& [key, sum] = family.series.emplace_back(written_, value);
    family.values.emplace(key, &sum);
  }
}

void Families::AppendTo(std::string& text) const {
  for (const auto& [name, family] : families_) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.help, family.type);
    for (const auto& [labels, value] : family.series) {
      text.append(name).append(labels) += ' ';
      AppendSampleValue(value, text);
      text += '\n';
    }
  }
}

}  // namespace fleetprof
