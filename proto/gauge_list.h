// Writes and reads GaugeSet.gauges in place.
#pragma once

#include <protozero/pbf_writer.hpp>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wire.h"
#include "proto/catalog.pb.h"

namespace fleetprof {

// Keys and values, which it does not own.
using LabelViews = std::vector<std::pair<std::string_view, std::string_view>>;

// Appends to the labels of a gauge. The text must be valid UTF-8.
inline void PackLabel(std::string_view key, std::string_view value, std::string& labels) {
  protozero::pbf_writer gauge(labels);
  protozero::pbf_writer label(gauge, pb::GaugeList::Gauge::kLabelsFieldNumber);
  label.add_string(pb::Label::kKeyFieldNumber, key.data(), key.size());
  label.add_string(pb::Label::kValueFieldNumber, value.data(), value.size());
}

// Its labels are those of the track and then those of its process, each from PackLabel.
inline void PackGauge(double value, std::string_view track_labels, std::string_view process_labels, pb::GaugeSet& set) {
  std::string number;
  protozero::pbf_writer(number).add_double(pb::GaugeList::Gauge::kValueFieldNumber, value);
  protozero::pbf_writer(*set.mutable_gauges())
      .add_bytes_vectored(pb::GaugeList::kGaugesFieldNumber, track_labels, process_labels, number);
}

// Points into its set.
class PackedGauge {
 public:
  explicit PackedGauge(std::string_view bytes) : bytes_(bytes) {}

  // Replaces `labels`, and returns the value; nothing if the gauge is malformed.
  std::optional<double> Unpack(LabelViews& labels) const {
    std::optional<double> value;
    labels.clear();
    const absl::Status read = ReadWire([&] {
      for (Wire wire(bytes_); wire.Next();) {
        switch (wire.field()) {
          case pb::GaugeList::Gauge::kValueFieldNumber: value = wire.Double(); break;
          case pb::GaugeList::Gauge::kLabelsFieldNumber: labels.push_back(ReadLabel(wire.Message())); break;
          default: wire.Skip();
        }
      }
    });
    return read.ok() && value && std::isfinite(*value) ? value : std::nullopt;
  }

  // Calls `visit(gauge, value)` with `labels` set. Returns how many were malformed; the rest of a malformed list counts
  // as one.
  template <typename Visit>
  static size_t ForEach(const pb::GaugeSet& set, LabelViews& labels, Visit visit) {
    size_t malformed = 0;
    const absl::Status read = ReadWire([&] {
      for (Wire wire(set.gauges()); wire.Next();) {
        const PackedGauge gauge(wire.Bytes());
        const std::optional<double> value = gauge.Unpack(labels);
        value ? visit(gauge, *value) : void(++malformed);
      }
    });
    return malformed + (read.ok() ? 0 : 1);
  }

 private:
  static LabelViews::value_type ReadLabel(Wire wire) {
    LabelViews::value_type label;
    while (wire.Next()) (wire.field() == pb::Label::kKeyFieldNumber ? label.first : label.second) = wire.Bytes();
    return label;
  }

  std::string_view bytes_;
};

}  // namespace fleetprof
