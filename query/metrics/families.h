#pragma once

#include <prometheus/metric_family.h>

#include <deque>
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

  // In the text format.
  void AppendTo(std::string& text) const;

 private:
  struct Series {
    // Keys and values, each with kSeparator after it.
    std::string labels;
    double value = 0;
  };
  struct Family {
    std::string help;
    prometheus::MetricType type{};
    std::deque<Series> series;
    absl::flat_hash_map<std::string_view, double*, TextHash, TextEqual> values;
  };
  // No valid UTF-8 has it.
  static constexpr char kSeparator = '\xFF';
  // A family is written in pieces, which share the cores and stay in their caches.
  static constexpr size_t kPieceSeries = 512;

  static std::string WritePiece(std::string_view name, const Family& family, size_t first);

  void Add(std::string_view name, prometheus::MetricType type, std::string_view help, double value,
           const LabelViews& labels);

  std::map<std::string_view, Family> families_;
  LabelViews sorted_;
  std::string key_;
};

}  // namespace fleetprof
