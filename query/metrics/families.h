#pragma once

#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <string_view>

#include "base/text_map.h"
#include "base/time.h"
#include "proto/gauge_list.h"
#include "proto/track_names.h"

namespace fleetprof {

inline double InSeconds(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

inline double InBaseUnits(double value, std::string_view unit) {
  if (unit == tracks::kPercent) return value / 100;
  return unit == tracks::kKibibytes ? value * 1024 : value;
}

// The gauges and counters of one scrape, for prometheus-cpp. Names must outlive it. Label values must be valid UTF-8.
class Families {
 public:
  // Values with equal labels are added up, since Prometheus refuses a series that appears twice. To it, an empty label
  // is none. Of labels with one key, the first counts.
  void Gauge(std::string_view name, std::string_view help, double value, const LabelViews& labels = {}) {
    Add(name, prometheus::MetricType::Gauge, help, value, labels);
  }
  void Counter(std::string_view name, std::string_view help, double value, const LabelViews& labels = {}) {
    Add(name, prometheus::MetricType::Counter, help, value, labels);
  }

  // Appends them in the text format, and forgets them.
  void MoveTo(std::string& text);

 private:
  struct Family {
    prometheus::MetricFamily exported;
    // Of its series, by their labels.
    TextMap<size_t> places;
  };

  void Add(std::string_view name, prometheus::MetricType type, std::string_view help, double value,
           const LabelViews& labels);

  std::map<std::string_view, Family> families_;
  LabelViews sorted_;
  std::string key_;
};

}  // namespace fleetprof
