#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "proto/gauge_list.h"
#include "proto/support/text_map.h"
#include "proto/time.h"
#include "proto/track_names.h"

namespace fleetprof {

inline double InSeconds(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

inline double InBaseUnits(double value, std::string_view unit) {
  if (unit == tracks::kPercent) return value / 100;
  return unit == tracks::kKibibytes ? value * 1024 : value;
}

// The gauges and counters of one scrape, which it writes itself: prometheus-cpp's serializer takes several times as
// long. Names and helps must outlive it. Label values must be valid UTF-8.
class Families {
 public:
  // Values with equal labels are added up, since Prometheus refuses a series that appears twice. To it, an empty label
  // is none. Of labels with one key, the first counts.
  void Gauge(std::string_view name, std::string_view help, double value, const LabelViews& labels = {}) {
    Add(name, "gauge", help, value, labels);
  }
  void Counter(std::string_view name, std::string_view help, double value, const LabelViews& labels = {}) {
    Add(name, "counter", help, value, labels);
  }

  void AppendTo(std::string& text) const;

 private:
  struct Family {
    std::string_view type;
    std::string_view help;
    // In order of arrival, by the labels as they are written.
    std::deque<std::pair<std::string, double>> series;
    absl::flat_hash_map<std::string_view, double*, TextHash, std::equal_to<>> values;
  };

  void Add(std::string_view name, std::string_view type, std::string_view help, double value, const LabelViews& labels);

  std::map<std::string_view, Family> families_;
  LabelViews sorted_;
  std::string written_;
};

}  // namespace fleetprof
