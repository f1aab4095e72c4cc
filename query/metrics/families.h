#pragma once

#include <prometheus/labels.h>
#include <prometheus/metric_family.h>

#include <map>
#include <string_view>
#include <vector>

#include "proto/time.h"
#include "proto/track_names.h"

namespace fleetprof {

inline double InSeconds(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

inline double InBaseUnits(double value, std::string_view unit) {
  if (unit == tracks::kPercent) return value / 100;
  return unit == tracks::kKibibytes ? value * 1024 : value;
}

// The values of one scrape. Names and helps must outlive it. Label values must be valid UTF-8, which prometheus-cpp
// does not check; protobuf's strings are.
class Families {
 public:
  // Values with equal labels are added up, since Prometheus refuses a series that appears twice. To it, an empty label
  // is none.
  void Add(std::string_view name, prometheus::MetricType type, std::string_view help, double value,
           prometheus::Labels labels = {}) {
    Family& family = families_[name];
    family.type = type;
    family.help = help;
    std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
    family.values[std::move(labels)] += value;
  }
  void Gauge(std::string_view name, std::string_view help, double value, prometheus::Labels labels = {}) {
    Add(name, prometheus::MetricType::Gauge, help, value, std::move(labels));
  }

  void AppendTo(std::vector<prometheus::MetricFamily>& out) const {
    for (const auto& [name, family] : families_) {
      prometheus::MetricFamily& rendered =
          out.emplace_back(prometheus::MetricFamily{std::string(name), std::string(family.help), family.type});
      for (const auto& [labels, value] : family.values) {
        prometheus::ClientMetric& metric = rendered.metric.emplace_back();
        for (const auto& [key, text] : labels) metric.label.push_back({key, text});
        metric.counter.value = metric.gauge.value = value;
      }
    }
  }

 private:
  struct Family {
    prometheus::MetricType type = prometheus::MetricType::Gauge;
    std::string_view help;
    std::map<prometheus::Labels, double> values;
  };
  std::map<std::string_view, Family> families_;
};

}  // namespace fleetprof
