#pragma once

#include "proto/cluster.pb.h"
#include "proto/time.h"

namespace fleetprof {

// The least-squares line through samples that come in any order, and from several nodes. It keeps sums about the
// means, since plain sums of squares of Unix times would lose every digit that matters.
struct Trend {
  double count = 0;
  double mean_time = 0;
  double mean_value = 0;
  double time_variation = 0;
  double covariation = 0;

  void Add(Nanos time, double value) { Merge({1, static_cast<double>(time) / kSecond, value}); }

  void Merge(const Trend& other) {
    if (other.count == 0) return;
    const double share = other.count / (count + other.count);
    const double later = other.mean_time - mean_time;
    const double higher = other.mean_value - mean_value;
    time_variation += other.time_variation + (later * later * count * share);
    covariation += other.covariation + (later * higher * count * share);
    mean_time += later * share;
    mean_value += higher * share;
    count += other.count;
  }

  // Per second.
  double slope() const { return time_variation > 0 ? covariation / time_variation : 0; }

  static Trend From(const pb::Trend& sent) {
    return {sent.count(), sent.mean_time(), sent.mean_value(), sent.time_variation(), sent.covariation()};
  }
  pb::Trend ToMessage() const {
    pb::Trend message;
    message.set_count(count);
    message.set_mean_time(mean_time);
    message.set_mean_value(mean_value);
    message.set_time_variation(time_variation);
    message.set_covariation(covariation);
    return message;
  }
};

// Makes a Trend of samples that lie close together, without a division for each.
class TrendSums {
 public:
  void Add(Nanos time, double value) {
    if (count_ == 0) {
      first_time_ = time;
      first_value_ = value;
    }
    const double later = static_cast<double>(WrappingSub(time, first_time_)) * 1e-9;
    const double higher = value - first_value_;
    count_ += 1;
    times_ += later;
    values_ += higher;
    squares_ += later * later;
    products_ += later * higher;
  }

  Trend ToTrend(Nanos time_offset) const {
    if (count_ == 0) return {};
    return {count_, (static_cast<double>(SaturatingAdd(first_time_, time_offset)) / kSecond) + (times_ / count_),
            first_value_ + (values_ / count_), squares_ - (times_ * times_ / count_),
            products_ - (times_ * values_ / count_)};
  }

 private:
  // The sums are taken from the first sample.
  Nanos first_time_ = 0;
  double first_value_ = 0;
  double count_ = 0;
  double times_ = 0;
  double values_ = 0;
  double squares_ = 0;
  double products_ = 0;
};

}  // namespace fleetprof
