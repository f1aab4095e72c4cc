#pragma once

#include <algorithm>
#include <utility>

#include "base/time.h"
#include "proto/log.pb.h"

namespace fleetprof::agent {

// The lines of one poll, under a rate limit.
class LineBatch {
 public:
  // After a quiet time, it lets ten seconds' worth through at once.
  explicit LineBatch(int64_t lines_per_second) : rate_(static_cast<double>(lines_per_second)), allowed_(10 * rate_) {}

  // Before each poll.
  void Refill(Nanos now) {
    const auto seconds = static_cast<double>(now - std::exchange(refilled_, now)) / kSecond;
    allowed_ = std::min(allowed_ + (seconds * rate_), 10 * rate_);
  }
  // Null, with the line counted as dropped, if it is over the limit.
  pb::LogData::Line* Add() {
    if (allowed_ < 1) {
      data_.set_dropped(data_.dropped() + 1);
      return nullptr;
    }
    --allowed_;
    return data_.add_lines();
  }
  size_t size() const { return data_.lines().size(); }
  // How many more it would take.
  size_t room() const { return static_cast<size_t>(allowed_); }
  pb::LogData Take() { return std::exchange(data_, {}); }

 private:
  const double rate_;
  double allowed_;
  Nanos refilled_ = 0;
  pb::LogData data_;
};

}  // namespace fleetprof::agent
